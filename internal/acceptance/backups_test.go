package acceptance

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/ec2credentials"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/containers"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/objects"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// bucket is a Swift container, which the cloud's S3 service shows too.
type bucket struct {
	name    string
	session *signin.Session
	swift   *gophercloud.ServiceClient
}

func newBackupDesk(t *testing.T) (desk, bucket) {
	s := newScenario(t, "backups.tf")
	s.addLabelsFrom("BAY_TEST_ADDON_LABELS")
	s.set(vars{"insecure_registry": need(t, "BAY_TEST_INSECURE_REGISTRY")})
	s.label(map[string]string{"backup_bucket": s.name})
	ctx := context.WithoutCancel(t.Context())
	b := bucket{name: s.name, session: must(signin.Open(ctx, signin.Options{}, os.Getenv, nil))(t)}
	b.swift = &gophercloud.ServiceClient{ProviderClient: b.session.Identity().ProviderClient, Endpoint: b.session.PublicURL("object-store") + "/"}
	t.Cleanup(func() {
		for _, name := range b.list(t) {
			noError(t, objects.Delete(ctx, b.swift, b.name, name, nil).Err)
		}
		noError(t, containers.Delete(ctx, b.swift, b.name).Err)
	})
	return newDesk(s), b
}

func (b bucket) list(t *testing.T) []string {
	return must(objects.ExtractNames(must(objects.List(b.swift, b.name, nil).AllPages(context.WithoutCancel(t.Context())))(t)))(t)
}

// TestAccBackupsInSwift has three masters. It also rotates the key, and restores a backup from before that.
func TestAccBackupsInSwift(t *testing.T) {
	d, b := newBackupDesk(t)
	d.set(vars{"master_count": 3})
	d.label(map[string]string{"backup_storage": "swift", "backup_schedule": "0 0 29 2 *"})
	d.live(func() {
		first := b.list(t)
		equal(t, "backups after the create", len(first), 1)
		download := objects.Download(t.Context(), b.swift, b.name, first[0], nil)
		equal(t, "how the object begins", string(must(download.ExtractContent())(t)[:6]), "RCLONE")

		d.cluster().keepSecret(t)
		d.label(map[string]string{"backup_keep": "5"}) // each change takes a backup
		d.succeed("apply", "-auto-approve")
		before := b.list(t)[1]

		d.set(vars{"rotation": vars{"name": "2027", "stage": "use"}})
		contains(t, "a plan that skips a stage", d.fail("plan"), "lacks that key")
		for _, stage := range []string{"add", "use"} {
			d.set(vars{"rotation": vars{"name": "2027", "stage": stage}})
			d.succeed("apply", "-auto-approve")
			d.cluster().checkSecretKept(t)
		}
		d.succeed("plan", "-detailed-exitcode")
		d.cluster().checkSecretsUnder(t, "bay-1")

		d.loseAndRestore(before[strings.LastIndex(before, "/")+1:])
		d.cluster().checkSecretsUnder(t, "bay-1")
	})
}

// TestAccBackupsInS3 begins with a wrong key.
func TestAccBackupsInS3(t *testing.T) {
	d, b := newBackupDesk(t)
	d.label(map[string]string{"backup_storage": "s3", "backup_s3_endpoint": need(t, "BAY_TEST_S3_ENDPOINT"), "backup_schedule": "0 0 29 2 *", "backup_keep": "2"})
	noError(t, containers.Create(t.Context(), b.swift, b.name, nil).Err)
	keystone, user := b.session.Identity(), b.session.User.ID
	key := must(ec2credentials.Create(t.Context(), keystone, user, ec2credentials.CreateOpts{TenantID: b.session.ProjectID}).Extract())(t)
	t.Cleanup(func() {
		noError(t, ec2credentials.Delete(context.WithoutCancel(t.Context()), keystone, user, key.Access).Err)
	})
	d.set(vars{"s3": vars{"access_key_id": key.Access, "secret_access_key_wo": "mistyped"}, "restore": vars{"backup": "latest"}})
	d.live(func() {
		contains(t, "the plan", d.succeed("plan"), "The last backup of etcd has failed", "403", "None has succeeded")

		d.set(vars{"s3": vars{"access_key_id": key.Access, "secret_access_key_wo": key.Secret, "secret_access_key_wo_version": "2"}})
		d.label(map[string]string{"backup_schedule": "* * * * *"})
		d.succeed("apply", "-auto-approve")
		lacks(t, "the plan", d.succeed("plan", "-detailed-exitcode"), "backup of etcd")
		lacks(t, "the state", d.file("terraform.tfstate"), key.Secret)

		d.cluster().keepSecret(t)
		early := b.list(t)
		eventually(t, "the schedule to have replaced the early backups", func() error {
			if now := b.list(t); len(now) != 2 || slices.Contains(early, now[0]) {
				return fmt.Errorf("there are %v", now)
			}
			return nil
		})
		d.label(map[string]string{"backup_schedule": "0 0 29 2 *"})
		d.succeed("apply", "-auto-approve")
		d.loseAndRestore("latest")
	})
}

func (d desk) loseAndRestore(backup string) {
	t, c := d.t, d.cluster()
	must(c.api.ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "later"}}, metav1.CreateOptions{}))(t)
	masters := c.masters
	for _, master := range masters {
		d.cloud.deleteServer(t, master.serverID)
	}
	d.set(vars{"restore": vars{"backup": backup}})
	contains(t, "the apply", d.succeed("apply", "-auto-approve"), "restore etcd from the snapshot")
	lacks(t, "the next plan", d.succeed("plan", "-detailed-exitcode"), "needs attention")

	c = d.cluster()
	c.checkReady(t, len(masters), 0)
	c.checkMembers(t)
	c.checkSecretKept(t)
	_, err := c.api.ConfigMaps(namespace).Get(t.Context(), "later", metav1.GetOptions{})
	equal(t, "whether what came after the backup is gone", apierrors.IsNotFound(err), true)
	master := c.nodeObject(t, c.masters[0])
	contains(t, "the master's Node", fmt.Sprint(master.Spec.ProviderID, master.Spec.Taints), c.masters[0].serverID, "control-plane")
}

// checkSecretsUnder asks etcd which keys its Secrets are encrypted with.
func (c *cluster) checkSecretsUnder(t *testing.T, key string) {
	const script = `cd /etc/kubernetes/pki/etcd
curl --silent --show-error --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key https://127.0.0.1:2379/v3/kv/range \
	--data "{\"key\": \"$(printf /registry/secrets/ | base64)\", \"range_end\": \"$(printf /registry/secrets0 | base64)\"}" |
	python3 -c 'import base64, json, sys; print(*{base64.b64decode(kv["value"]).split(b":")[4].decode() for kv in json.load(sys.stdin)["kvs"]})'`
	equal(t, "the Secrets' keys", c.onNode(t, c.masters[0], script), key+"\n")
}
