package provider_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

var (
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{24,}={0,2}`)
	// A key is known by its first line, which has secret bytes in it.
	privateKey       = regexp.MustCompile(`PRIVATE KEY-----(?:\\*n|\n)([A-Za-z0-9+/]{64})`)
	sealKey          = regexp.MustCompile(`"bay_seal_key":"(\w+)"`)
	credentialSecret = regexp.MustCompile(`"secret":"(\w+)"`)
	dataKey          = regexp.MustCompile(`"bay","secret":"([^"]+)"`)
)

// unfold returns a text with all that can be decoded from it: base64 and gzip, to any depth.
func unfold(text string) string {
	all := []string{text}
	for _, run := range base64Run.FindAllString(text, -1) {
		data, err := base64.StdEncoding.DecodeString(run)
		if err != nil {
			continue
		}
		if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, _ = io.ReadAll(packed)
		}
		all = append(all, unfold(string(data)))
	}
	return strings.Join(all, "\n")
}

// withWholeNote adds to a request the note that is cut up in its metadata.
func withWholeNote(body string) string {
	var request struct{ Metadata map[string]string }
	_ = json.Unmarshal([]byte(body), &request) // most have none
	body += "\n"
	for i := range len(request.Metadata) {
		body += request.Metadata[fmt.Sprint("bay_note_", i)]
	}
	return body
}

// Consoles are searched on the lab, where real scripts write to them.
func TestNoSecretLeavesOutsideTheSealedPart(t *testing.T) {
	s := newShell(t)
	s.Set(map[string]string{"TF_LOG": "trace", "TF_LOG_PATH": filepath.Join(s.Dir, "trace.log")})
	configure := func(more string) {
		s.write("main.tf", fmt.Sprintf(`
			provider "bay" { audit_log = "audit.jsonl" }
			resource "bay_cluster" "prod" {
				name              = "prod"
				template          = { coe = "kubernetes", image = "node", master_flavor = "m1.medium", http_proxy = "http://proxy.example" }
				labels            = { etcd_lb_enabled = true, cloud_provider_enabled = true, prometheus_monitoring = true }
				api_proxy_url     = %q
				proxy_credentials = "user:password-of-the-proxy"
				secret_files      = { "/token" = "text-of-the-file" }

				grafana = { admin_password = "password-of-grafana" }
				%s
			}`, strings.Replace(s.ProxyURL(), "//", "//user:password-of-the-tunnel@", 1), more))
	}
	secrets := map[string]string{
		s.Env()["OS_PASSWORD"]: "the user's password", "password-of-the-proxy": "the proxy's password",
		"password-of-the-tunnel": "the password in api_proxy_url", "text-of-the-file": "a secret file",
		"signature-of-the-snapshot": "the snapshot's URL", "password-of-grafana": "Grafana's password",
	}
	note := func(what string, pattern *regexp.Regexp, text string) {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			secrets[match[1]] = what
		}
	}
	var output string
	look := func(out string) {
		output += out
		note("a key in the state", privateKey, unfold(s.read("terraform.tfstate")))
		for _, server := range s.Servers() {
			for _, file := range s.Payload(server.ID).Secrets {
				note("a node's key", privateKey, unfold(string(file.Content)))
				note("the key for Secrets", dataKey, string(file.Content))
			}
		}
	}
	configure("")
	look(s.succeeds("apply", "-auto-approve"))
	configure(`ca_rotation = { name = "1", stage = "trust" }`)
	s.SetOutcome(func(string) simnode.Outcome { return simnode.Outcome{Step: "images", Cause: "no such image"} })
	look(s.applyFails("no such image"))
	s.SetOutcome(nil)
	look(s.succeeds("apply", "-auto-approve"))
	metadata := fmt.Sprint(s.Servers()[0].Metadata, s.Servers()[1].Metadata)
	for _, server := range s.Servers() {
		if strings.Contains(server.Name, "master") {
			simtest.ByHand(t, s.Cloud).Delete(simtest.Nova + "servers/" + server.ID)
		}
	}
	configure(fmt.Sprintf(`
		ca_rotation = { name = "1", stage = "trust" }
		key_storage = "barbican"
		restore     = { snapshot_url = "https://store.example/db?signature-of-the-snapshot", sha256 = %q }`, strings.Repeat("a", 64)))
	look(s.succeeds("apply", "-auto-approve"))
	output += s.succeeds("show") + s.succeeds("destroy", "-auto-approve")

	var requests strings.Builder
	for _, call := range s.Calls() {
		if call.Token != "" {
			secrets[call.Token] = "a token"
		}
		note("the cluster's credential", credentialSecret, call.Reply)
		if call.Service != "identity" && call.Service != "key-manager" {
			// The sealing key is sent once, to be taken out again.
			note("a sealing key", sealKey, call.Body)
			fmt.Fprintln(&requests, call.Path, call.Query, withWholeNote(sealKey.ReplaceAllString(call.Body, "")))
		}
	}
	kinds := map[string]bool{}
	for _, what := range secrets {
		kinds[what] = true
	}
	for _, what := range []string{"a token", "the cluster's credential", "a sealing key", "the key for Secrets", "a node's key", "a key in the state"} {
		if !kinds[what] {
			t.Errorf("the search does not know %s", what)
		}
	}
	// Each place has words that show it to be there, and decoded.
	for place, text := range map[string][]string{
		"the requests":       {requests.String(), "kubeadm init", `"label_defaults"`, "bay-id="},
		"servers' metadata":  {metadata, "bay_mark"},
		"Terraform's output": {output, "will be updated in-place"},
		"the trace":          {s.read("trace.log"), "OpenStack request", "[TRACE]"},
		"the audit log":      {s.read("audit.jsonl"), "no such image"},
	} {
		decoded := unfold(text[0])
		for _, words := range text[1:] {
			if !strings.Contains(decoded, words) {
				t.Errorf("%s should have %q", place, words)
			}
		}
		for secret, what := range secrets {
			if strings.Contains(decoded, secret) {
				t.Errorf("%s is in %s", what, place)
			}
		}
	}
}

func TestCredentialsThatTheUserBringsAreNeverShown(t *testing.T) {
	s := newShell(t)
	set := simtest.Must(engine.NewCAs(time.Now()))(t)
	id, secret := s.AddCredential("mine")
	s.Set(map[string]string{
		"TF_LOG": "trace", "TF_LOG_PATH": filepath.Join(s.Dir, "trace.log"),
		"OS_PASSWORD": "", "OS_USERNAME": "", "OS_PROJECT_NAME": "", "OS_APPLICATION_CREDENTIAL_ID": id, "OS_APPLICATION_CREDENTIAL_SECRET": secret,
	})
	s.write("main.tf", fmt.Sprintf(`
		resource "bay_cluster" "prod" {
			name          = "prod"
			template      = { coe = "kubernetes", image = "node", master_flavor = "m1.medium" }
			node_count    = 0
			api_proxy_url = %q
			labels        = { cloud_provider_enabled = true }

			application_credential = { id = %q, secret_wo = %q }
			%s
		}`, s.ProxyURL(), id, secret, keysArgument(set)))
	shown := unfold(s.succeeds("apply", "-auto-approve") + s.read("terraform.tfstate") + s.read("trace.log"))
	s.said(shown, "OpenStack request", strings.Split(set.CA.Public, "\n")[1])
	for what, secret := range map[string]string{"the credential": secret, "the authority's key": strings.Split(set.CA.Private, "\n")[1]} {
		s.equal("whether "+what+" is shown", strings.Contains(shown, secret), false)
	}
}
