package addon

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

const hostile = "a\"b\\n\\ ;#'\n---\n[Global]\ntls-insecure=true\t{{.}} $(HOME) ${x}: \u0085\u007f\u2028é\\"

func fullSite() Site {
	return Site{
		State: "{}", ClusterID: "c1d", ClusterName: "prod", APIPort: 6443, ImagePrefix: "mirror.example:5000/k/", Domain: "cluster.local",
		Services: netip.MustParsePrefix("10.254.0.0/16"), GrafanaPassword: "grafana-s3cret", TrustedKubelets: true, AdminGroup: "bay:administrators",
		Backup: Backup{EtcdTag: "3.6.5-0", Passwords: []string{"vault-s3cret"}, AccessKey: "key1", SecretKey: "bucket-s3cret"},
		Cloud: Cloud{
			AuthURL: "https://keystone.example/v3", Region: "One", CABundle: "PEM\nPEM\n", SubnetID: "s1",
			ExternalNetworkID: "e1", OctaviaProvider: "ovn", CredentialID: "id1", CredentialSecret: "cloud-s3cret",
		},
		Pods: &PodNetwork{
			RouterID: "r1", SubnetPoolID: "p1", ServiceSubnetID: "s2", PortsPerNode: 20, WarmPorts: 3,
			Range: netip.MustParsePrefix("10.100.0.0/16"), Nodes: netip.MustParsePrefix("10.0.0.0/24"), Services: netip.MustParsePrefix("10.254.0.0/15"),
		},
	}
}

func bareSite() Site {
	s := fullSite()
	s.ImagePrefix, s.Domain, s.GrafanaPassword, s.Pods, s.TrustedKubelets = "", "", "", nil, false
	s.Cloud.Region, s.Cloud.CABundle, s.Cloud.ExternalNetworkID, s.Cloud.OctaviaProvider = "", "", "", ""
	return s
}

// variant is an add-on with labels and a site that take one way through its template.
type variant struct {
	Addon
	labels label.Values
	site   Site
}

func eachVariant(t *testing.T, test func(*testing.T, variant)) {
	for _, a := range addons {
		controllers := []string{""}
		if a.Name == networkPolicy.Name {
			controllers = []string{"kube-router", "kube-network-policies"}
		}
		if a.Name == BackupName {
			controllers = []string{Swift, S3}
		}
		for _, controller := range controllers {
			for name, site := range map[string]Site{"full": fullSite(), "bare": bareSite()} {
				t.Run(path.Join(a.Name, controller, name), func(t *testing.T) {
					v := variant{a, label.Values{a.Labels[0].Name: controller, AgentImageLabel: map[string]string{"bare": "own.example/bay-agent"}[name]}, site}
					if a.adapt != nil {
						a.adapt(&v.Addon, v.labels)
					}
					test(t, v)
				})
			}
		}
	}
}

func (v variant) manifest(t *testing.T) []byte {
	t.Helper()
	manifest, err := v.Manifest(v.labels, v.site)
	if err != nil {
		t.Fatal(err)
	}
	return manifest
}

// APIService is not among client-go's types.
type APIService struct{ metav1.PartialObjectMetadata }

// objects decodes strictly, and refuses a document without an object.
func (v variant) objects(t *testing.T) []metav1.Object {
	t.Helper()
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(v.manifest(t))))
	var objects []metav1.Object
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		if service := (&APIService{}); yaml.Unmarshal(document, service) == nil && service.Kind == "APIService" {
			objects = append(objects, service)
			continue
		}
		object, _, decoding := decoder.Decode(document, nil, nil)
		if err := errors.Join(err, decoding); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		objects = append(objects, object.(metav1.Object))
	}
}

func kindOf(o metav1.Object) string { return reflect.TypeOf(o).Elem().Name() }

func podOf(o metav1.Object) *corev1.PodTemplateSpec {
	switch o := o.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template
	case *appsv1.DaemonSet:
		return &o.Spec.Template
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template
	}
	return nil
}

func containersOf(o metav1.Object) []corev1.Container {
	if pod := podOf(o); pod != nil {
		return slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	}
	return nil
}

func (v variant) secret(t *testing.T, key string) string {
	t.Helper()
	for _, o := range v.objects(t) {
		if s, ok := o.(*corev1.Secret); ok && s.Data[key] != nil {
			return string(s.Data[key])
		}
	}
	t.Fatalf("no Secret has %s", key)
	return ""
}

// cloudConf reads one setting a line. gcfg's escapes are among Go's.
func (v variant) cloudConf(t *testing.T) map[string]string {
	t.Helper()
	settings, section := map[string]string{}, ""
	onlyGcfgEscapes := strings.NewReplacer(`\\`, "", `\"`, "", `\n`, "", `\t`, "")
	for line := range strings.SplitSeq(v.secret(t, "cloud.conf"), "\n") {
		key, value, isSetting := strings.Cut(line, " = ")
		switch {
		case line == "" || line[0] == '#':
		case !isSetting:
			section = line
		case value[0] == '"':
			text, err := strconv.Unquote(value)
			if err != nil || strings.Contains(onlyGcfgEscapes.Replace(value), `\`) {
				t.Fatalf("gcfg cannot read %s", line)
			}
			settings[section+key] = text
		default:
			settings[section+key] = value
		}
	}
	return settings
}

func TestWanted(t *testing.T) {
	for _, test := range []struct {
		labels    label.Values
		arguments Arguments
		want      string
	}{
		{Labels().Defaults(), Arguments{}, ""},
		{Labels().Defaults(), Arguments{TrustedKubelets: true}, "metrics-server"},
		{nil, Arguments{VolumeDriver: "cinder", RegistryEnabled: true}, "cinder-csi registry"},
		{label.Values{"cinder_csi_enabled": "true", "cloud_provider_enabled": "true"}, Arguments{}, "cloud-controller cinder-csi"},
		{label.Values{"ingress_controller": "traefik", "network_policy_controller": "kube-router"}, Arguments{}, "network-policy ingress"},
		{label.Values{"keystone_auth_enabled": "true", "prometheus_monitoring": "true"}, Arguments{}, "keystone-auth monitoring"},
		{label.Values{"dns_autoscaling_enabled": "true", "kube_dashboard_enabled": "true"}, Arguments{}, "dns-autoscaler dashboard"},
	} {
		var names []string
		for _, a := range Wanted(test.labels, test.arguments) {
			if found, _ := Find(a.Name); found.Title != a.Title {
				t.Errorf("Find(%q) gives %q", a.Name, found.Title)
			}
			names = append(names, a.Name)
		}
		if got := strings.Join(names, " "); got != test.want {
			t.Errorf("%v, %+v: got %q, want %q", test.labels, test.arguments, got, test.want)
		}
	}
}

func TestLabels(t *testing.T) {
	for _, l := range Labels() {
		if canonical, err := l.Parse(l.Default); err != nil || canonical != l.Default {
			t.Errorf("the default of %s parses as %q, %v", l.Name, canonical, err)
		}
	}
	for _, test := range [][3]string{
		{"ingress_controller", "nginx", "retired"},
		{"ingress_controller", "octavia", "choose traefik"},
		{"ingress_controller", "haproxy", "choose from traefik"},
		{"ingress_controller_role", "a b", "Kubernetes label"},
		{"registry_tag", "3.0.0", "no Swift driver"},
		{"dns_nodes_per_replica", "0", "out of range"},
	} {
		l, _ := Labels().Find(test[0])
		if _, err := l.Parse(test[1]); err == nil || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("%s = %s: got %v, want %q", test[0], test[1], err, test[2])
		}
	}
}

func TestEveryLabelIsUsed(t *testing.T) {
	read := map[string]string{}
	eachVariant(t, func(_ *testing.T, v variant) {
		maps.Copy(v.labels, v.Labels.Defaults())
		for _, name := range []string{CinderTopologyLabel, BackupBucketLabel, BackupEndpointLabel, BackupRegionLabel} {
			v.labels[name] = "true" // it has no default
		}
		maps.Copy(read, v.Inputs(v.labels, v.site))
	})
	for _, a := range addons {
		for i, l := range a.Labels {
			isSwitch := i == 0 && a.Name != registry.Name
			inState := a.Name == NodesName
			if read[l.Name] == "" && !isSwitch && !inState && l.Refusal == "" && l.Name != a.PublicCIDRsLabel {
				t.Errorf("no manifest reads %s", l.Name)
			}
		}
	}
}

func TestObjectsComeAfterWhatTheyReferTo(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		seen := map[string]bool{"ClusterRole cluster-admin": true, "Group " + v.site.AdminGroup: true} // neither is an add-on's
		for _, o := range v.objects(t) {
			for _, reference := range references(o) {
				if !seen[reference] {
					t.Errorf("%s %s refers to %s, which is not before it", kindOf(o), o.GetName(), reference)
				}
			}
			seen[kindOf(o)+" "+o.GetName()] = true
		}
	})
}

func references(o metav1.Object) (names []string) {
	bound := func(role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		names = append(names, role.Kind+" "+role.Name)
		for _, s := range subjects {
			names = append(names, s.Kind+" "+s.Name)
		}
	}
	switch o := o.(type) {
	case *rbacv1.RoleBinding:
		bound(o.RoleRef, o.Subjects)
	case *rbacv1.ClusterRoleBinding:
		bound(o.RoleRef, o.Subjects)
	}
	pod := podOf(o)
	if pod == nil {
		return names
	}
	if automount := pod.Spec.AutomountServiceAccountToken; automount == nil || *automount {
		names = append(names, "ServiceAccount "+pod.Spec.ServiceAccountName)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.ConfigMap != nil {
			names = append(names, "ConfigMap "+volume.ConfigMap.Name)
		}
		if volume.Secret != nil {
			names = append(names, "Secret "+volume.Secret.SecretName)
		}
	}
	for _, c := range containersOf(o) {
		for _, from := range c.EnvFrom {
			names = append(names, "Secret "+from.SecretRef.Name)
		}
		for _, env := range c.Env {
			if env.ValueFrom != nil && env.ValueFrom.ConfigMapKeyRef != nil {
				names = append(names, "ConfigMap "+env.ValueFrom.ConfigMapKeyRef.Name)
			}
		}
	}
	return names
}

func TestObjectsKeepTheConventions(t *testing.T) {
	owners := map[string]string{}
	eachVariant(t, func(t *testing.T, v variant) {
		objects := v.objects(t)
		for _, o := range objects {
			kind, name := kindOf(o), kindOf(o)+" "+o.GetName()
			if owner, taken := owners[name]; taken && owner != v.Name {
				t.Errorf("%s belongs to %s too", name, owner)
			}
			owners[name] = v.Name
			global := strings.HasPrefix(kind, "Cluster") || strings.HasSuffix(kind, "Class") || kind == "CSIDriver" || kind == "APIService" || strings.Contains(kind, "Admission")
			if global != (o.GetNamespace() == "") || !global && o.GetNamespace() != "kube-system" {
				t.Errorf("%s is in the namespace %q", name, o.GetNamespace())
			}
			if !strings.HasPrefix(o.GetName(), "bay-") && kind != "CSIDriver" && kind != "IngressClass" && kind != "APIService" {
				t.Errorf("%s is not named as ours", name)
			}
			switch o := o.(type) {
			case *corev1.Service:
				selected := func(p metav1.Object) bool { return podOf(p) != nil && maps.Equal(podOf(p).Labels, o.Spec.Selector) }
				if o.Spec.Type != "" || !slices.ContainsFunc(objects, selected) {
					t.Errorf("%s is exposed, or selects no pod", name)
				}
			case *corev1.ConfigMap:
				for key, text := range o.Data {
					if ext := path.Ext(key); ext == ".yml" || ext == ".yaml" || key == "linear" {
						if err := yaml.UnmarshalStrict([]byte(text), new(map[string]any)); err != nil {
							t.Errorf("%s of %s: %v", key, name, err)
						}
					}
				}
			}
		}
	})
}

func TestContainers(t *testing.T) {
	privileged := []string{"bay-cinder-node/plugin", "bay-kube-router/kube-router", "bay-kube-network-policies/netpol"}
	eachVariant(t, func(t *testing.T, v variant) {
		var hostPorts []int
		for _, o := range v.objects(t) {
			for _, c := range containersOf(o) {
				name := o.GetName() + "/" + c.Name
				if prefix := v.site.ImagePrefix; prefix != "" && c.Image != prefix+path.Base(c.Image) {
					t.Errorf("%s has the image %s", name, c.Image)
				}
				if s := c.SecurityContext; !slices.Contains(privileged, name) && (s == nil || s.Privileged != nil || s.ReadOnlyRootFilesystem == nil) {
					t.Errorf("%s is not confined", name)
				}
				for _, mount := range c.VolumeMounts {
					if !slices.ContainsFunc(podOf(o).Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
						t.Errorf("%s mounts %s, which its pod lacks", name, mount.Name)
					}
				}
				for _, port := range c.Ports {
					hostPorts = append(hostPorts, int(port.HostPort))
				}
			}
		}
		if !slices.Equal(hostPorts, v.PublicPorts) {
			t.Errorf("serves the ports %v, and declares %v", hostPorts, v.PublicPorts)
		}
	})
}

func TestSecretsStayInSecrets(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		inside, outside := "", fmt.Sprint(v.Inputs(v.labels, v.site))
		for _, o := range v.objects(t) {
			if s, ok := o.(*corev1.Secret); ok {
				inside += fmt.Sprintf("%s", s.Data)
				s.Data = nil
			}
			text, _ := yaml.Marshal(o)
			outside += string(text)
			if o.GetName() == "bay-cinder-node" && strings.Contains(string(text), "secretName") {
				t.Error("the node plugin mounts a Secret")
			}
		}
		for secret, want := range map[string]bool{
			"cloud-s3cret": v.Credential, "grafana-s3cret": v.Password && v.site.GrafanaPassword != "",
			"vault-s3cret": v.Name == BackupName, "bucket-s3cret": v.labels[BackupStorageLabel] == S3,
		} {
			if strings.Contains(inside, secret) != want {
				t.Errorf("%s in a Secret: want %t", secret, want)
			}
			if strings.Contains(outside, secret) || strings.Contains(outside, base64.StdEncoding.EncodeToString([]byte(secret))) {
				t.Errorf("%s is outside a Secret", secret)
			}
		}
	})
}

func TestHostileTextArrivesAsText(t *testing.T) {
	site := fullSite()
	site.GrafanaPassword, site.Cloud.CredentialSecret, site.Cloud.Region, site.Cloud.CABundle = hostile, hostile, hostile, hostile
	for _, a := range []Addon{cloudController, cinderCSI} {
		got, want := variant{a, nil, site}.cloudConf(t), variant{a, nil, fullSite()}.cloudConf(t)
		want["[Global]application-credential-secret"], want["[Global]region"] = hostile, hostile
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", a.Name, got, want)
		}
	}
	for what, got := range map[string]string{
		"password":   variant{monitoring, nil, site}.secret(t, "password"),
		"credential": variant{registry, nil, site}.secret(t, "CREDENTIAL_SECRET"),
		"CA bundle":  variant{keystoneAuth, nil, site}.objects(t)[0].(*corev1.ConfigMap).Data["ca.crt"],
	} {
		if got != hostile {
			t.Errorf("the %s arrives as %q", what, got)
		}
	}
}

func TestUnusableSitesAreRefused(t *testing.T) {
	for _, test := range []struct {
		addon Addon
		spoil func(*Site)
		want  string
	}{
		{cinderCSI, func(s *Site) { s.Cloud.CredentialSecret = "" }, "secret is missing"},
		{registry, func(s *Site) { s.Cloud.CredentialSecret = "s3cret\r" }, "carriage return"},
		{monitoring, func(s *Site) { s.GrafanaPassword = "s3cret\n" }, "white space"},
		{cloudController, func(s *Site) { s.ClusterID = "" }, "ID is missing"},
	} {
		site := fullSite()
		test.spoil(&site)
		if _, err := test.addon.Manifest(nil, site); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q and no secret", test.addon.Name, err, test.want)
		}
		if test.addon.Inputs(nil, site)["site.ImagePrefix"] == "" {
			t.Errorf("%s: Inputs stops at the problem", test.addon.Name)
		}
	}
}

func TestLoadBalancerSettings(t *testing.T) {
	for _, test := range []struct {
		site Site
		want map[string]string
	}{
		{fullSite(), map[string]string{"lb-provider": "ovn", "lb-method": "SOURCE_IP_PORT", "floating-network-id": "e1"}},
		{bareSite(), map[string]string{"lb-provider": "", "internal-lb": "true"}},
	} {
		settings := variant{cloudController, nil, test.site}.cloudConf(t)
		for _, key := range []string{"lb-provider", "lb-method", "floating-network-id", "internal-lb"} {
			got, set := settings["[LoadBalancer]"+key]
			if want, wanted := test.want[key]; got != want || set != wanted {
				t.Errorf("%s is %q (set: %t), want %q (set: %t)", key, got, set, want, wanted)
			}
		}
		if got := settings["[Metadata]search-order"]; got != "configDrive" {
			t.Errorf("the search order is %q", got)
		}
	}
}

func TestAuthURLEndsInTheVersion(t *testing.T) {
	for _, suffix := range []string{"", "/", "/v3", "/v3/"} {
		site := fullSite()
		site.Cloud.AuthURL = "https://cloud.example/identity" + suffix
		if got := (variant{registry, nil, site}).secret(t, "AUTH_URL"); got != "https://cloud.example/identity/v3" {
			t.Errorf("%s becomes %s", site.Cloud.AuthURL, got)
		}
	}
}

func TestInputsChangeWhenTheManifestDoes(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		manifest, inputs := v.manifest(t), v.Inputs(v.labels, v.site)
		if slices.Contains(slices.Collect(maps.Values(inputs)), "") {
			t.Errorf("an unset value is among %v", inputs)
		}
		compare := func(what string, changed variant) {
			sameManifest, sameInputs := bytes.Equal(manifest, changed.manifest(t)), maps.Equal(inputs, changed.Inputs(changed.labels, changed.site))
			if secret := what == "CredentialSecret" || what == "State" || what == "GrafanaPassword" && v.site.GrafanaPassword != ""; sameInputs != (sameManifest || secret) {
				t.Errorf("another %s: same manifest %t, same inputs %t", what, sameManifest, sameInputs)
			}
		}
		for _, l := range Labels() {
			if l.Name != NetworkPolicyLabel {
				changed := v
				changed.labels = maps.Clone(v.labels)
				changed.labels[l.Name] = "7"
				compare(l.Name, changed)
			}
		}
		changed := v
		for _, fields := range []any{&changed.site, &changed.site.Cloud} {
			for field, value := range reflect.ValueOf(fields).Elem().Fields() {
				if value.Kind() == reflect.String {
					value.SetString(value.String() + "x")
					compare(field.Name, changed)
					changed.site = v.site
				}
			}
		}
		changed.site.Services = netip.MustParsePrefix("10.96.0.0/12")
		compare("Services", changed)
	})
}

func TestACABundleAddsToTheImagesOwn(t *testing.T) {
	for _, a := range []Addon{cloudController, cinderCSI, keystoneAuth, registry} {
		v := variant{a, nil, fullSite()}
		text := string(v.manifest(t))
		if a.Credential && a.Name != registry.Name {
			text += v.secret(t, "cloud.conf")
		}
		if !strings.Contains(text, "SSL_CERT_FILE") || strings.Contains(text, "ca-file") {
			t.Errorf("%s trusts the bundle alone, or not at all:\n%s", a.Title, text)
		}
	}
}

func TestCredentialStaysOnTheMasters(t *testing.T) {
	eachVariant(t, func(t *testing.T, v variant) {
		holders := 0
		for _, o := range v.objects(t) {
			pod := podOf(o)
			if pod == nil || !v.Credential {
				continue
			}
			mounts := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil })
			if mounts || slices.ContainsFunc(containersOf(o), func(c corev1.Container) bool { return len(c.EnvFrom) > 0 }) {
				holders++
				if _, pinned := pod.Spec.NodeSelector["node-role.kubernetes.io/control-plane"]; !pinned {
					t.Errorf("%s can run on a worker", o.GetName())
				}
			}
		}
		if v.Credential && holders == 0 {
			t.Error("no pod has the credential")
		}
	})
}

func TestPrometheusVerifiesKubeletsWhereItCan(t *testing.T) {
	for _, site := range []Site{fullSite(), bareSite()} {
		if skips := bytes.Contains(variant{monitoring, nil, site}.manifest(t), []byte("insecure_skip_verify")); skips == site.TrustedKubelets {
			t.Errorf("with trusted kubelets %v, skipping is %v", site.TrustedKubelets, skips)
		}
	}
}
