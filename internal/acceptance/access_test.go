package acceptance

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// TestAccAccess has people sign in by each of the kubeconfigs.
func TestAccAccess(t *testing.T) {
	s := newScenario(t, "access.tf")
	request, key := newRequest(t, "rescuer", "system:masters")
	s.set(vars{"issuer_ca": need(t, "BAY_TEST_OIDC_CA"), "request": request})
	s.label(map[string]string{
		"oidc_issuer_url": need(t, "BAY_TEST_OIDC_ISSUER"), "oidc_client_id": need(t, "BAY_TEST_OIDC_CLIENT_ID"), "oidc_username_claim": "email",
	})
	d := newDesk(s)
	d.live(func() {
		c := d.cluster()
		t.Run("OIDC", c.checkOIDC)
		d.label(map[string]string{"oidc_extra_scopes": "email"})
		d.succeed("apply", "-auto-approve")
		contains(t, "the kubeconfig", d.state()[clusterAddress]["oidc_kubeconfig"], "--oidc-extra-scope=email")

		term := pki.TermOf(c.attributes["kubeconfig.client_certificate"])
		equal(t, "the administrator's lifetime", term.End.Sub(term.Begin), 720*time.Hour)
		d.set(vars{"admin_rotation": "a laptop was lost"})
		contains(t, "the apply", d.succeed("apply", "-auto-approve"), "revoke every earlier kubeconfig")
		d.succeed("plan", "-detailed-exitcode")
		equal(t, "whether the earlier administrator is refused", apierrors.IsForbidden(listNodes(t, c.client)), true)
		admin := d.cluster().client
		noError(t, listNodes(t, admin))

		noError(t, admin.RbacV1().ClusterRoleBindings().Delete(t.Context(), "bay-administrators", metav1.DeleteOptions{}))
		noError(t, d.Write("rescuer.key", []byte(key)))
		noError(t, d.Write("rescuer.yaml", []byte(d.state()[certificateAddress]["kubeconfig"])))
		noError(t, listNodes(t, clientOf(t, filepath.Join(d.Dir, "rescuer.yaml"))))
		contains(t, "the apply", d.succeed("apply", "-auto-approve"), "repair the administrators' binding")
		noError(t, listNodes(t, admin))
	})
}

func clientOf(t *testing.T, kubeconfig string) *clientset.Clientset {
	return must(clientset.NewForConfig(must(clientcmd.BuildConfigFromFlags("", kubeconfig))(t)))(t)
}

func listNodes(t *testing.T, client *clientset.Clientset) error {
	_, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	return err
}

// checkOIDC plays kubelogin, with a token from the real issuer.
func (c *cluster) checkOIDC(t *testing.T) {
	_, token := issuedTokens(t)
	directory := t.TempDir()
	t.Setenv("PATH", directory+":"+os.Getenv("PATH"))
	t.Setenv("ID_TOKEN", token)
	noError(t, os.WriteFile(filepath.Join(directory, "kubectl"), []byte(testdata(t, "kubelogin.sh")), 0o700))
	noError(t, os.WriteFile(filepath.Join(directory, "config"), []byte(c.attributes["oidc_kubeconfig"]), 0o600))
	user := *c
	user.client = clientOf(t, filepath.Join(directory, "config"))
	eventually(t, "the API to know the user", func() error {
		if name := user.whoAmI(t); !strings.HasPrefix(name, "oidc:"+need(t, "BAY_TEST_OIDC_USER")) {
			return errors.New(name)
		}
		return nil
	})
	equal(t, "whether a user without a role is refused", apierrors.IsForbidden(listNodes(t, user.client)), true)
	must(c.client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "staff"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: "Group", Name: "oidc:" + need(t, "BAY_TEST_OIDC_GROUP")}},
	}, metav1.CreateOptions{}))(t)
	eventually(t, "the group's role", func() error { return listNodes(t, user.client) })
}
