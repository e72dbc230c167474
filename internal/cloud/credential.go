package cloud

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// maxRuleRaces bounds the tries to make one credential.
const maxRuleRaces = 3

// withheldRoles are never passed on to a cluster.
var withheldRoles = []string{"admin", "manager"}

// Credential is an application credential, which only its user can list. Its description is its ownership tag.
type Credential struct {
	ID       string   `json:"id"`
	OwnerTag OwnerTag `json:"description"`
	UserID   string   `json:"user_id"`
}

func credentialsOf(userID string) string {
	return "users/" + url.PathEscape(userID) + "/application_credentials"
}

// ListCredentials lists the signed-in user's that have an ownership tag.
func (c *Client) ListCredentials(ctx context.Context, ownerTag OwnerTag) ([]Credential, error) {
	all, err := list[Credential](ctx, c.keystone, credentialsOf(c.UserID), "application_credentials", nil)
	for i := range all {
		all[i].UserID = c.UserID
	}
	return slices.DeleteFunc(all, func(found Credential) bool { return found.OwnerTag != ownerTag }), err
}

// CreateCredential makes one with the user's ordinary roles in the project. It cannot make others. With rules, it can make only those calls.
func (c *Client) CreateCredential(ctx context.Context, ownerTag OwnerTag, rules ...AccessRule) (id, secret string, err error) {
	var roles []object
	for _, name := range c.session.Roles {
		if !slices.Contains(withheldRoles, strings.ToLower(name)) {
			roles = append(roles, object{"name": name})
		}
	}
	if len(roles) == 0 {
		return "", "", errors.New("creating an application credential: the user has only roles that no cluster should have; give the user the role member")
	}
	// Keystone wants each of a user's names to differ, and a rotation has two at once.
	name := "bay-" + ownerTag.Name + "-" + strings.ToLower(rand.Text()[:8])
	fields := object{"name": name, "description": ownerTag, "roles": roles}
	if len(rules) > 0 {
		fields["access_rules"] = rules
	}
	// A user's credentials share their rules. Of two calls that add the same rule at once, one fails with "Duplicate entry" and makes nothing.
	for try := 1; ; try++ {
		made, err := create[struct{ ID, Secret string }](ctx, c.keystone, "creating an application credential", credentialsOf(c.UserID), "application_credential", fields)
		if !HasStatus(err, http.StatusConflict) || try == maxRuleRaces {
			return made.ID, made.Secret, err
		}
	}
}

// DeleteCredential revokes one. Keystone lets only its user and administrators do that.
func (c *Client) DeleteCredential(ctx context.Context, credential Credential) error {
	return c.keystone.remove(ctx, "deleting application credential "+credential.ID, credentialsOf(credential.UserID)+"/"+credential.ID)
}

// MayCreateCredentials is false for whoever has signed in with a restricted application credential.
func (c *Client) MayCreateCredentials() bool { return !c.session.Restricted }

// Federated reports whether the user is from another identity provider, whose groups Keystone may know only for a while.
func (c *Client) Federated() bool { return c.session.User.Federation != nil }

// CheckCredential fails unless the credential signs in to the client's project.
func (c *Client) CheckCredential(ctx context.Context, id, secret string) error {
	_, err := c.session.TokenOf(ctx, id, secret)
	return err
}

// PublicAuthURL is where a cluster's programs sign in.
func (c *Client) PublicAuthURL() string { return c.session.PublicAuthURL() }

// Offers reports whether a cluster's programs can find a service of that type.
func (c *Client) Offers(serviceType string) bool { return c.session.PublicURL(serviceType) != "" }
