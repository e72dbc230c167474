package provider_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

const alice = "bay_cluster_certificate.alice"

func newRequest(t *testing.T) string {
	_, key, _ := ed25519.GenerateKey(rand.Reader) // the system's randomness does not fail
	request := simtest.Must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "alice", Organization: []string{"readers"}}, DNSNames: []string{"kubernetes"},
	}, key))(t)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}))
}

func certificateFor(t *testing.T, more string) string {
	return fmt.Sprintf("resource \"bay_cluster_certificate\" \"alice\" {\nauthority = bay_cluster.prod.authority\ncert_request_pem = %q\n%s\n}\n",
		newRequest(t), more)
}

func attributesOf(state *terraform.State, address string) map[string]string {
	return state.RootModule().Resources[address].Primary.Attributes
}

// checkSigned expects a client's certificate from the authority that signs now.
func checkSigned(state *terraform.State) error {
	text := attributesOf(state, alice)["certificate"]
	c, err := pki.Parse(text)
	if err == nil && (c.Subject.String() != "CN=alice,O=readers" || len(c.DNSNames) > 0 || !(pki.Pair{Public: attributesOf(state, prod)["ca_certificate"]}).Signed(text)) {
		err = fmt.Errorf("the certificate is for %s and %v, or from another authority", c.Subject, c.DNSNames)
	}
	return err
}

func privateKeysInState(want int) resource.TestCheckFunc {
	return func(state *terraform.State) error {
		holders := 0
		for _, r := range state.RootModule().Resources {
			for _, value := range r.Primary.Attributes {
				holders += min(1, strings.Count(value, "PRIVATE KEY"))
			}
		}
		if holders != want {
			return fmt.Errorf("%d attributes have a private key, want %d", holders, want)
		}
		return nil
	}
}

func TestSignedCertificateFollowsARotation(t *testing.T) {
	w := newWorld(t)
	certificate := certificateFor(t, "lifetime = \"1h\"\nrenew_before = \"100h\"")
	stage := func(name string) resource.TestStep {
		return resource.TestStep{
			Config:           w.config("", "node_count = 0\nca_rotation = { name = \"1\", stage = \""+name+"\" }") + certificate,
			ConfigPlanChecks: before(plancheck.ResourceActionUpdate, plancheck.ExpectUnknownValue(prod, tfjsonpath.New("kubeconfig")), planned("api_address", knownvalue.NotNull())),
			Check:            checkSigned,
		}
	}
	w.run(resource.TestStep{Config: w.config("", "node_count = 0") + certificate, Check: checkSigned}, stage("trust"), stage("sign"), stage("complete"))
}

func TestWithBarbicanEverythingWorksAndTheStateHasNoKey(t *testing.T) {
	w := newWorld(t)
	w.run(resource.TestStep{
		Config: w.config("", `key_storage = "barbican"`) + certificateFor(t, "") + fmt.Sprintf(`
			ephemeral "bay_cluster_kubeconfig" "bob" {
				authority = bay_cluster.prod.authority
				user      = "bob"
			}
			locals { bob = ephemeral.bay_cluster_kubeconfig.bob }
			# Terraform 1.11 cannot show a state in which an ephemeral resource has a condition of its own.
			resource "terraform_data" "check" {
				lifecycle {
					precondition {
						condition     = local.bob.host == bay_cluster.prod.api_address && yamldecode(local.bob.raw_config).users[0].user.client-key-data == base64encode(local.bob.client_key) && strcontains(local.bob.client_key, "PRIVATE KEY")
						error_message = "The kubeconfig is not whole."
					}
				}
			}
			resource "bay_cluster_snapshot" "now" {
				authority     = bay_cluster.prod.authority
				directory     = %q
				api_proxy_url = %q
				lifecycle {
					postcondition {
						condition     = filesha256(self.path) == self.sha256
						error_message = "The checksum is not the file's."
					}
				}
			}`, t.TempDir(), w.ProxyURL()),
		ConfigStateChecks: []statecheck.StateCheck{keylessKubeconfig, is("health_status", knownvalue.StringExact("HEALTHY"))},
		Check: resource.ComposeTestCheckFunc(checkSigned, privateKeysInState(0), resource.TestCheckResourceAttrWith("bay_cluster_snapshot.now", "path", func(path string) error {
			_, data := w.Etcd("prod-master-0")
			if text, err := os.ReadFile(path); !strings.HasPrefix(string(text), data) {
				return fmt.Errorf("the snapshot is %q: %w", text, err)
			}
			return nil
		})),
	})
}

func keysArgument(set engine.CAs) string {
	return fmt.Sprintf(`keys_wo = {
		ca_certificate = %q, ca_key = %q, etcd_ca_certificate = %q, etcd_ca_key = %q
		front_proxy_ca_certificate = %q, front_proxy_ca_key = %q, service_account_key = %q
	}`, set.CA.Public, set.CA.Private, set.EtcdCA.Public, set.EtcdCA.Private, set.FrontProxyCA.Public, set.FrontProxyCA.Private, set.ServiceAccount.Private)
}

func TestOwnKeysAreWriteOnly(t *testing.T) {
	w := newWorld(t)
	set := simtest.Must(engine.NewCAs(time.Now()))(t)
	keys := func(etcd pki.Pair, lineEnd string) string {
		set := set
		set.EtcdCA = etcd
		return strings.ReplaceAll(keysArgument(set), `\n`, lineEnd)
	}
	mine := keys(set.EtcdCA, `\n`)
	w.run(
		resource.TestStep{Config: w.config("", keys(set.CA, `\n`)), ExpectError: says("one authority in two roles")},
		resource.TestStep{Config: w.config("", keys(pki.Pair{Public: set.EtcdCA.Public, Private: set.CA.Private}, `\n`)), ExpectError: says("etcd_ca_*", "not that of the certificate")},
		resource.TestStep{
			Config:            w.config("", mine) + certificateFor(t, mine),
			ConfigStateChecks: []statecheck.StateCheck{is("ca_certificate", knownvalue.StringExact(set.CA.Public))},
			// The administrator's is in the record and the kubeconfig, and the authority has none.
			Check: resource.ComposeTestCheckFunc(checkSigned, privateKeysInState(2)),
		},
		resource.TestStep{Config: w.config("", "node_count = 2"), ExpectError: says("create worker prod-worker-1", "keys_wo")},
		resource.TestStep{Config: w.config("", "node_count = 2\n"+keys(set.EtcdCA, `\r\n`)), ConfigPlanChecks: before(plancheck.ResourceActionUpdate, wholeKubeconfig)},
	)
}
