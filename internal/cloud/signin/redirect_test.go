package signin

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
)

func TestARedirectTakesTheTokenToNoOtherHost(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else {
			_, _ = io.WriteString(w, `"`+r.Header.Get("X-Auth-Token")+`"`)
		}
	}))
	defer server.Close()
	client := (&keystone{transport: server.Client().Transport}).newClient()
	client.SetToken("secret")
	for to, want := range map[string]string{server.URL: "secret", strings.Replace(server.URL, "127.0.0.1", "localhost", 1): ""} {
		var got string
		response, err := client.Request(t.Context(), http.MethodGet, server.URL+"?to="+to, &gophercloud.RequestOpts{JSONResponse: &got})
		if err != nil || response.Body.Close() != nil || got != want {
			t.Errorf("%s gets the token %q (%v), want %q", to, got, err, want)
		}
	}
}
