package signin

import (
	"slices"
	"strings"

	"github.com/samber/lo"
)

// part is settings that the variables may fill in for a cloud that the configuration names. They are
// taken together, and only if the entry has none of them and nothing that settles them otherwise.
type part struct{ keys, settledBy []string }

var (
	userKeys    = []string{"username", "user_id"}
	projectKeys = []string{"project_name", "project_id", "trust_id"}
	secretKeys  = []string{"password", "token", "access_token"}

	parts = []part{
		{keys: userKeys},
		{[]string{"user_domain_name", "user_domain_id"}, userKeys},
		{secretKeys, methodKeys[byApplicationCredential]},
		{[]string{"application_credential_id", "application_credential_name"}, secretKeys},
		{[]string{"application_credential_secret"}, secretKeys},
		{projectKeys, append([]string{"token"}, methodKeys[byApplicationCredential]...)},
		{[]string{"project_domain_name", "project_domain_id"}, projectKeys},
		{[]string{"domain_name", "domain_id", "default_domain_name", "default_domain_id", "default_domain"}, slices.Concat(userKeys, projectKeys)},
		{[]string{"auth_type", "system_scope"}, slices.Concat(secretKeys, methodKeys[byApplicationCredential], methodKeys[byClientCredentials])},
		{keys: []string{"discovery_endpoint", "access_token_endpoint"}},
		{keys: []string{"cert", "key"}},
		{keys: []string{"insecure", "verify"}},
	}
)

// completing returns the variables that fill in what a cloud's entry leaves out, such as
// its password. Those that were exported for another cloud fill in nothing.
func (cfg settings) completing(entry settings) settings {
	kept := settings{}
	address := func(s settings) string { return strings.TrimSuffix(strings.TrimRight(s["auth_url"].value, "/"), "/v3") }
	if cfg["auth_url"].isSet() && entry["auth_url"].isSet() && address(cfg) != address(entry) {
		return kept
	}
	for key, value := range cfg {
		whole := lo.FindOrElse(parts, part{keys: []string{key}}, func(p part) bool { return slices.Contains(p.keys, key) })
		if !slices.ContainsFunc(slices.Concat(whole.keys, whole.settledBy), func(key string) bool { return entry[key].isSet() }) {
			value.rank = fromFile // so that a credential is held to the entry's project
			kept[key] = value
		}
	}
	return kept
}
