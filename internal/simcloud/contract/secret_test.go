package contract

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/keymanager/v1/secrets"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

const (
	octetStream = "application/octet-stream"
	// notText is not UTF-8, and has ends that trimming would change.
	notText = " \x00\xff\xfe\n"
)

// storeSecret sends what the provider does, but for the changes. A nil one leaves its field out.
func storeSecret(t *testing.T, barbican *gophercloud.ServiceClient, name string, changes object) (string, error) {
	t.Helper()
	body := object{
		"name": name, "secret_type": "opaque", "payload": base64.StdEncoding.EncodeToString([]byte(notText)),
		"payload_content_type": octetStream, "payload_content_encoding": "base64",
	}
	maps.Copy(body, changes)
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	var made struct {
		Ref string `json:"secret_ref"`
	}
	if err := post(barbican, "secrets", body, &made); err != nil {
		return "", err
	}
	id := path.Base(made.Ref)
	cleanUp(t, func() error { return secrets.Delete(ctx, barbican, id).Err })
	return id, nil
}

func TestSecrets(t *testing.T) {
	c := connect(t)
	barbican := c.client(t, signin.KeyManager)
	id := must(storeSecret(t, barbican, c.name, nil))(t)
	read := func(accept string) ([]byte, error) {
		result := secrets.GetPayload(ctx, barbican, id, secrets.GetPayloadOpts{PayloadContentType: accept})
		return result.Extract()
	}

	t.Run("the payload comes back byte for byte", func(t *testing.T) {
		equal(t, "payload", must(read(octetStream))(t), []byte(notText))
	})

	t.Run("it cannot be had as JSON or text", func(t *testing.T) {
		refused(t, errOf(read("application/json")), http.StatusNotAcceptable)
		refused(t, errOf(read("text/plain")), http.StatusNotAcceptable)
	})

	t.Run("a name has at most 255 characters", func(t *testing.T) {
		longest := c.name + strings.Repeat("n", 255-len(c.name))
		check(t, errOf(storeSecret(t, barbican, longest, nil)))
		refused(t, errOf(storeSecret(t, barbican, longest+"n", nil)), http.StatusBadRequest, `"code"`, `"title"`, `"description"`, "is too long")
	})

	t.Run("a payload has at most 20000 bytes of base64", func(t *testing.T) {
		check(t, errOf(storeSecret(t, barbican, c.name, object{"payload": strings.Repeat("A", 20000)})))
		refused(t, errOf(storeSecret(t, barbican, c.name, object{"payload": strings.Repeat("A", 20004)})), http.StatusRequestEntityTooLarge, "too large")
	})

	t.Run("a malformed secret is 400", func(t *testing.T) {
		for phrase, changes := range map[string]object{
			"must be non empty":                      {"payload": ""},
			"Invalid payload":                        {"payload": "A"},
			"must also be supplied":                  {"payload_content_type": nil},
			"payload_content_encoding is not one of": {"payload_content_encoding": nil},
			"secret_type":                            {"secret_type": "other"},
		} {
			refused(t, errOf(storeSecret(t, barbican, c.name, changes)), http.StatusBadRequest, phrase)
		}
	})

	t.Run("a deleted secret is 404", func(t *testing.T) {
		check(t, secrets.Delete(ctx, barbican, id).Err)
		refused(t, errOf(read(octetStream)), http.StatusNotFound, `"description"`)
		refused(t, secrets.Delete(ctx, barbican, id).Err, http.StatusNotFound, `"description"`)
	})
}

func TestSecretLists(t *testing.T) {
	c := connect(t)
	barbican := c.client(t, signin.KeyManager)
	var ids []string
	for _, suffix := range []string{" a/b=c", " a/b=c", " a+b=c"} {
		ids = append(ids, must(storeSecret(t, barbican, c.name+suffix, nil))(t))
	}
	list := func(t *testing.T, suffix, more string) (found []string, total int, next string) {
		t.Helper()
		var page struct {
			Secrets []object
			Total   int
			Next    string
		}
		check(t, get(barbican, "secrets?sort=created&name="+url.QueryEscape(c.name+suffix)+more, &page))
		return each(page.Secrets, func(s object) string { return path.Base(s["secret_ref"].(string)) }), page.Total, page.Next
	}

	t.Run("the name filter is a LIKE, decoded twice", func(t *testing.T) {
		for suffix, want := range map[string][]string{"": nil, " a/b=c": ids[:2], " a_b=c": ids, "%": ids, " a+b=c": nil} {
			found, total, _ := list(t, suffix, "")
			equal(t, "matches of "+suffix, found, want)
			equal(t, "total of "+suffix, total, len(want))
		}
	})

	t.Run("pages go by offset, and their links drop the filter", func(t *testing.T) {
		first, total, next := list(t, "%", "&limit=2")
		rest, _, last := list(t, "%", "&limit=2&offset=2")
		equal(t, "both pages", append(first, rest...), ids)
		equal(t, "total", total, 3)
		equal(t, "query of the link", must(url.Parse(next))(t).RawQuery, "limit=2&offset=2")
		equal(t, "link on the last page", last, "")
	})
}
