package simcloud

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	binaryPayload = "application/octet-stream"
	textPayload   = "text/plain"

	maxSecretName = 255
	// maxSecretBytes applies to the payload as it is sent, in base64.
	maxSecretBytes = 20000
	secretsPerPage = 10
)

var secretTypes = []string{"symmetric", "passphrase", "private", "public", "certificate", "opaque"}

type secret struct {
	resource
	kind, creator string
	payload       []byte
}

func barbicanError(e *apiError) any {
	return object{"code": e.status, "title": http.StatusText(e.status), "description": e.message}
}

func (c *Cloud) serveBarbican(mux *http.ServeMux) {
	s := c.newService(mux, "key-manager", barbicanError)
	s.handleVersions("", http.StatusMultipleChoices, object{"versions": object{"values": []object{s.version("v1", "stable", "/v1/")}}})
	s.handle("POST /v1/secrets", http.StatusCreated, c.createSecret)
	s.handle("GET /v1/secrets", http.StatusOK, c.listSecrets)
	s.handle("GET /v1/secrets/{id}", http.StatusOK, func(r *request) (any, error) { return c.findSecret(r, "Secret retrieval") })
	s.handle("GET /v1/secrets/{id}/payload", http.StatusOK, c.showPayload)
	s.handle("DELETE /v1/secrets/{id}", http.StatusNoContent, func(r *request) (any, error) {
		found, err := c.findSecret(r, "Secret deletion")
		if err == nil {
			c.secrets.remove(found.ID)
		}
		return nil, err
	})
}

// secretsURL lacks the service's prefix, as when host_href is wrong, so that a
// client cannot come to rely on following Barbican's links.
func (c *Cloud) secretsURL() string { return c.url + "/v1/secrets" }

func invalidSecret(property, reason string) error {
	return badRequest("Provided object does not match schema 'Secret': %s. Invalid property: '%s'", reason, property)
}

func (c *Cloud) createSecret(r *request) (any, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, refuse(http.StatusUnsupportedMediaType, "Unexpected content type. Expected content types are: ['application/json']")
	}
	in := struct {
		Name        string  `json:"name"`
		Kind        string  `json:"secret_type"`
		Payload     *string `json:"payload"`
		ContentType string  `json:"payload_content_type"`
		Encoding    string  `json:"payload_content_encoding"`
	}{Kind: "opaque"}
	if json.Unmarshal(r.body, &in) != nil {
		return nil, badRequest("Malformed JSON")
	}
	name := strings.TrimSpace(in.Name)
	switch {
	case utf8.RuneCountInString(name) > maxSecretName:
		return nil, invalidSecret("name", "'"+name+"' is too long")
	case !slices.Contains(secretTypes, in.Kind):
		return nil, invalidSecret("secret_type", "'"+in.Kind+"' is not one of ['"+strings.Join(secretTypes, "', '")+"']")
	case in.Payload != nil && in.ContentType == "":
		return nil, invalidSecret("payload_content_type", "If 'payload' is supplied, 'payload_content_type' must also be supplied.")
	case in.Payload == nil || in.ContentType != binaryPayload:
		return nil, refuse(http.StatusNotImplemented, "The simulated cloud stores only secrets that come with a payload of type %s.", binaryPayload)
	case in.Encoding != "base64":
		return nil, invalidSecret("payload_content_encoding", "payload_content_encoding is not one of ['base64', 'binary']")
	case len(*in.Payload) > maxSecretBytes:
		return nil, refuse(http.StatusRequestEntityTooLarge, "Provided information too large to process")
	case *in.Payload == "":
		return nil, invalidSecret("payload", "If 'payload' specified, must be non empty")
	}
	payload, err := base64.StdEncoding.DecodeString(*in.Payload)
	if err != nil {
		return nil, invalidSecret("payload", "Invalid payload for payload_content_encoding")
	}
	if c.overQuota("secrets", len(c.secrets.ownedBy(r.project))+1) {
		return nil, refuse(http.StatusForbidden, "Secret creation issue seen - Creation not allowed because a quota has been reached.")
	}
	s := &secret{resource: newResource(r.project, name, "", nil), kind: in.Kind, creator: r.user.id, payload: payload}
	c.secrets.add(s)
	return object{"secret_ref": c.secretsURL() + "/" + s.ID}, nil
}

// like matches as MySQL's LIKE does, which ignores case.
func like(pattern string) *regexp.Regexp {
	expression := strings.NewReplacer(`\\%`, "%", `\\_`, "_", `\\\\`, `\\`, `\\`, "", "%", ".*", "_", ".").
		Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")))
	return regexp.MustCompile("(?is)^" + expression + "$")
}

// listSecrets ignores "sort": creation times are in seconds, so a client cannot rely on that order.
func (c *Cloud) listSecrets(r *request) (any, error) {
	query := r.URL.Query()
	name := cmp.Or(query.Get("name"), "%")
	if again, err := url.QueryUnescape(name); err == nil { // Barbican decodes it twice.
		name = again
	}
	pattern := like(name)
	found := c.secrets.where(func(s *secret) bool { return s.ProjectID == r.project && pattern.MatchString(s.Name) })

	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil {
		limit = secretsPerPage
	}
	limit = min(max(limit, 1), c.cfg.PageSize)
	offset, _ := strconv.Atoi(query.Get("offset")) // Barbican too takes nonsense for 0.
	offset = min(max(offset, 0), len(found))
	end := min(offset+limit, len(found))

	body := object{"total": len(found), "secrets": mapped(found[offset:end], func(s *secret) object {
		return object{
			"secret_ref": c.secretsURL() + "/" + s.ID, "name": nullable(s.Name), "secret_type": s.kind,
			"status": "ACTIVE", "creator_id": s.creator, "content_types": object{"default": binaryPayload},
		}
	})}
	// The real links drop the filters too.
	at := func(offset int) string { return fmt.Sprintf("%s?limit=%d&offset=%d", c.secretsURL(), limit, offset) }
	if end < len(found) {
		body["next"] = at(end)
	}
	if 0 < offset && offset < end {
		body["previous"] = at(max(offset-limit, 0))
	}
	return body, nil
}

// findSecret answers 403 for another project's secret, where other services would hide it.
func (c *Cloud) findSecret(r *request, operation string) (*secret, error) {
	s, ok := c.secrets.get(r.id())
	if !ok {
		return nil, refuse(http.StatusNotFound, "Secret not found.")
	}
	if s.ProjectID != r.project {
		return nil, refuse(http.StatusForbidden, "%s attempt not allowed - please review your user/project privileges", operation)
	}
	return s, nil
}

func (c *Cloud) showPayload(r *request) (any, error) {
	s, err := c.findSecret(r, "Secret payload retrieval")
	if err != nil {
		return nil, err
	}
	switch accept := r.Header.Get("Accept"); {
	case accept == "" || accept == "*/*" || accept == binaryPayload:
		return rawBody{binaryPayload, s.payload}, nil
	case accept == textPayload && utf8.Valid(s.payload):
		return rawBody{textPayload, s.payload}, nil
	}
	return nil, refuse(http.StatusNotAcceptable, "Secret payload retrieval issue seen - Wrong payload content-type.")
}
