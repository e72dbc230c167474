package cloud

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	payloadType = "application/octet-stream"
	// secretsPerPage is the most that Barbican allows by default.
	secretsPerPage = 100
	// secretListTries bounds how often a list that changes between its pages is begun again.
	secretListTries = 3
)

// Secret is a Barbican secret. Its name is its ownership tag.
type Secret struct {
	ID      string `json:"id"`
	Payload []byte `json:"-"`
	// Ref is how Barbican and Octavia name it.
	Ref      string   `json:"ref,omitempty"`
	OwnerTag OwnerTag `json:"owner,omitzero"`
}

// HasSecrets reports whether the cloud has Barbican, not whether this user may call it.
func (c *Client) HasSecrets() bool { return c.barbican.client != nil }

// CreateSecret stores a payload. It takes one call, so no crash can leave an empty secret.
func (c *Client) CreateSecret(ctx context.Context, ownerTag OwnerTag, payload []byte) (Secret, error) {
	if ownerTag.String() == "" {
		return Secret{}, errors.New("creating a secret: it has no ownership tag")
	}
	doing, encoded := "creating secret "+ownerTag.Role, base64.StdEncoding.EncodeToString(payload)
	ref, err := fetch[string](ctx, c.barbican, request{doing: doing, method: http.MethodPost, path: "secrets", body: object{
		"name": ownerTag, "secret_type": "opaque",
		"payload": encoded, "payload_content_type": payloadType, "payload_content_encoding": "base64",
	}}, "secret_ref")
	if err != nil {
		return Secret{}, withoutPayload(err, encoded)
	}
	id, err := c.secretID(doing, ref)
	if err != nil {
		return Secret{}, err
	}
	return Secret{ID: id, Payload: payload, Ref: ref, OwnerTag: ownerTag}, nil
}

// CheckReference reads the metadata of a secret or container. As Octavia does, it goes by the ID and not by the host.
func (c *Client) CheckReference(ctx context.Context, ref string) error {
	return c.barbican.send(ctx, request{doing: "reading a certificate", method: http.MethodGet, path: path.Join(path.Base(path.Dir(ref)), path.Base(ref))}, nil)
}

// withoutPayload cuts an error short where it repeats the payload. It looks
// only for the start, because the message may have been shortened.
func withoutPayload(err error, encoded string) error {
	if e, ok := errors.AsType[*Error](err); ok && encoded != "" {
		if before, _, found := strings.Cut(e.Message, encoded[:min(len(encoded), 8)]); found {
			e.Message = before + "..."
		}
	}
	return err
}

// ListSecrets returns the secrets that have an ownership tag, with their payloads.
func (c *Client) ListSecrets(ctx context.Context, ownerTag OwnerTag) ([]Secret, error) {
	secrets, err := c.ListSecretIDs(ctx, ownerTag)
	if err != nil {
		return nil, err
	}
	for i, s := range secrets {
		var payload rawReply
		if err := c.barbican.send(ctx, request{
			doing: "reading secret " + s.ID, method: http.MethodGet,
			path: "secrets/" + s.ID + "/payload", headers: map[string]string{"Accept": payloadType},
		}, &payload); err != nil {
			return nil, err
		}
		secrets[i].Payload = payload
	}
	return secrets, nil
}

// ListSecretIDs returns the secrets that have an ownership tag, without their payloads.
func (c *Client) ListSecretIDs(ctx context.Context, ownerTag OwnerTag) ([]Secret, error) {
	if ownerTag.String() == "" {
		// The empty name would match every nameless secret of the project.
		return nil, errors.New("listing secrets: there is no ownership tag to look for")
	}
	return c.findSecrets(ctx, likePattern.Replace(ownerTag.String()), func(other OwnerTag) bool { return other == ownerTag })
}

// CertificateRole begins the role of a service's certificate, and its fingerprint follows. It is a stored format.
const CertificateRole = "certificate/"

// ListCertificates returns, without their payloads, those of the services whose IDs begin so.
func (c *Client) ListCertificates(ctx context.Context, ownerID string) ([]Secret, error) {
	return c.findSecrets(ctx, ownerTagFormat+" % id="+likePattern.Replace(ownerID)+"% role="+CertificateRole+"%", func(tag OwnerTag) bool {
		return strings.HasPrefix(tag.ID, ownerID) && strings.HasPrefix(tag.Role, CertificateRole)
	})
}

func (c *Client) findSecrets(ctx context.Context, pattern string, wanted func(OwnerTag) bool) ([]Secret, error) {
	const doing = "listing secrets"
	for range secretListTries {
		if secrets, whole, err := c.secretsLike(ctx, doing, pattern); whole || err != nil {
			return slices.DeleteFunc(secrets, func(s Secret) bool { return !wanted(s.OwnerTag) }), err
		}
	}
	return nil, &Error{Doing: doing, Service: c.barbican.name, Message: "its pages do not add up to its total"}
}

// likePattern puts a wildcard for what would not match itself: Barbican
// URL-decodes its filter a second time, and then hands it to SQL's LIKE.
var likePattern = strings.NewReplacer("+", "_", "%", "_", `\`, "_")

// secretsLike reads all pages once. A change between two of them shifts the
// offsets and can hide a secret, so it reports whether they add up.
func (c *Client) secretsLike(ctx context.Context, doing, pattern string) (secrets []Secret, whole bool, err error) {
	// The link to the next page is of no use, as it drops the filter.
	query := url.Values{"name": {pattern}, "sort": {"created"}, "limit": {strconv.Itoa(secretsPerPage)}}
	seen := map[string]bool{}
	for total := 0; ; query.Set("offset", strconv.Itoa(len(seen))) {
		var page struct {
			Total   *int
			Secrets []struct {
				Name string
				Ref  string `json:"secret_ref"`
			}
		}
		if err := c.barbican.send(ctx, request{doing: doing, method: http.MethodGet, path: "secrets?" + query.Encode()}, &page); err != nil {
			return nil, false, err
		}
		if page.Total == nil || (len(seen) > 0 && *page.Total != total) {
			return nil, false, nil
		}
		total = *page.Total
		for _, s := range page.Secrets {
			id, err := c.secretID(doing, s.Ref)
			if err != nil || seen[id] {
				return nil, false, err
			}
			seen[id] = true
			if tag := ParseOwnerTag(s.Name); tag.String() == s.Name {
				secrets = append(secrets, Secret{ID: id, Ref: s.Ref, OwnerTag: tag})
			}
		}
		if len(seen) >= total {
			return secrets, true, nil
		}
		if len(page.Secrets) == 0 {
			return nil, false, nil
		}
	}
}

// DeleteSecret removes a secret. One that is gone already is no error.
func (c *Client) DeleteSecret(ctx context.Context, s Secret) error {
	return c.barbican.remove(ctx, "deleting secret "+s.ID, "secrets/"+s.ID)
}

var secretRef = regexp.MustCompile(`/secrets/([\w-]+)/?$`)

// secretID ignores a reference's host, which is often wrong and must never be sent the token.
func (c *Client) secretID(doing, ref string) (string, error) {
	match := secretRef.FindStringSubmatch(ref)
	if match == nil {
		return "", &Error{Doing: doing, Service: c.barbican.name, Message: "a secret_ref does not end in an ID"}
	}
	return match[1], nil
}
