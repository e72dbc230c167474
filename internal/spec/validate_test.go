package spec

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/netdriver"
)

func valid() Cluster {
	return Cluster{Name: "prod", Template: Template{COE: Kubernetes, Image: "node"}}
}

func labelled(pairs ...string) func(*Cluster) {
	return func(c *Cluster) {
		c.Labels = map[string]string{}
		for i := 0; i < len(pairs); i += 2 {
			c.Labels[pairs[i]] = pairs[i+1]
		}
	}
}

func declared(d netdriver.Declaration) func(*Cluster) {
	return func(c *Cluster) { c.Template.NetworkDriverSpec = &Driver{Driver: "custom", Custom: &d} }
}

func native(labels ...string) func(*Cluster) {
	return func(c *Cluster) {
		c.Template.NetworkDriver, c.Labels = "neutron", map[string]string{"bay_agent_image": "registry.example:5000/bay-agent"}
		for pair := range slices.Chunk(labels, 2) {
			c.Labels[pair[0]] = pair[1]
		}
	}
}

func TestEachFaultIsReportedOnceAtItsAttribute(t *testing.T) {
	for _, test := range []struct {
		at, phrase string
		edit       func(*Cluster)
	}{
		{"name", "a letter followed by", func(c *Cluster) { c.Name = "a b" }},
		{"name", "Shorten", func(c *Cluster) { c.Name = strings.Repeat("a", 52) }},
		{"master_count", "1, 3 or 5", func(c *Cluster) { c.MasterCount = new(2) }},
		{"master_count", "master_lb_enabled = true", func(c *Cluster) { c.MasterCount, c.MasterLBEnabled = new(3), new(false) }},
		{"node_count", "0 to 5000", func(c *Cluster) { c.NodeCount = new(1_000_000_000) }},
		{"node_groups.master", "another name", func(c *Cluster) { c.NodeGroups = map[string]NodeGroup{"master": {}} }},
		{"node_groups.Big", "lower-case", func(c *Cluster) { c.NodeGroups = map[string]NodeGroup{"Big": {}} }},
		{"labels.auto_scaling_enabled", "No group has a max_node_count", labelled(AutoScaling, "true")},
		{"labels.auto_scaling_enabled", "make agent-image", labelled(AutoScaling, "true", "max_node_count", "3")},
		{"node_groups.big", "Lower the one", func(c *Cluster) {
			c.NodeGroups = map[string]NodeGroup{"big": {MinNodeCount: new(3), MaxNodeCount: new(2)}}
		}},
		{"node_groups.big", "its bounds are 0 and 2", func(c *Cluster) {
			c.NodeGroups = map[string]NodeGroup{"big": {NodeCount: new(3), MaxNodeCount: new(2)}}
		}},
		{"node_groups.big", "Only the node controller", func(c *Cluster) { c.NodeGroups = map[string]NodeGroup{"big": {AlternativeFlavors: []string{"a"}}} }},
		{"proxy_credentials", "sets no proxy", func(c *Cluster) { c.ProxyCredentials = "a:b" }},
		{"api_floating_ip", "is false", func(c *Cluster) { labelled(PublicAPILabel, "false")(c); c.APIFloatingIP = "192.0.2.1" }},
		{"template.version", "Upgrade the provider", func(c *Cluster) { c.Template.Version = Version + 1 }},
		{"template.image", "empty", func(c *Cluster) { c.Template.Image = "" }},
		{"template.coe", "Magnum dropped it in 2022", func(c *Cluster) { c.Template.COE = "mesos" }},
		{"template.coe", "choose from kubernetes, swarm", func(c *Cluster) { c.Template.COE = "nomad" }},
		{"template.network_driver", "only under kubernetes", func(c *Cluster) { c.Template.COE, c.Template.NetworkDriver = Swarm, "flannel" }},
		{"template.network_driver", "cilium", func(c *Cluster) { c.Template.NetworkDriver = "weave" }},
		{"template.network_driver", "must be declared", func(c *Cluster) { c.Template.NetworkDriver = "custom" }},
		{"template.network_driver_spec.custom", "No node would turn Ready", declared(netdriver.Declaration{Routed: true})},
		{"template.network_driver_spec.custom", "go together", declared(netdriver.Declaration{ManifestURL: "https://example.com/cni.yaml"})},
		{"template.network_driver_spec.custom.ports", "8472/udp", declared(netdriver.Declaration{Manifest: "a", Ports: []string{"udp/8472"}})},
		{"template.network_driver_spec.custom.cni_config", "plugins", declared(netdriver.Declaration{CNIConfig: `{"type": "bridge"}`})},
		{"template.volume_driver", "REX-Ray", func(c *Cluster) { c.Template.VolumeDriver = "rexray" }},
		{"template.registry_enabled", "only with Kubernetes", func(c *Cluster) { c.Template.COE, c.Template.RegistryEnabled = "swarm-mode", true }},
		{"node_taints", "placement constraints", func(c *Cluster) { c.Template.COE, c.NodeTaints = Swarm, []string{"a=b:NoSchedule"} }},
		{"labels.kube_tag", "means nothing to swarm", func(c *Cluster) { labelled(KubeTag, "v1.34.3")(c); c.Template.COE = Swarm }},
		{"labels.swarm_strategy", "only spreads", func(c *Cluster) { labelled("swarm_strategy", "binpack")(c); c.Template.COE = Swarm }},
		{"labels.calico_tag", "calico_manifest_sha256", func(c *Cluster) { labelled("calico_tag", "v3.30.0")(c); c.Template.NetworkDriver = "calico" }},
		{"labels.network_policy_controller", "itself", func(c *Cluster) {
			labelled("network_policy_controller", "kube-router")(c)
			c.Template.NetworkDriver = "calico"
		}},
		{"labels", "make agent-image", func(c *Cluster) { c.Template.NetworkDriver = "neutron" }},
		{"labels.bay_agent_image", "without its tag", native("bay_agent_image", "registry.example/bay-agent:v1")},
		{"node_groups.far.subnet", "one subnet", func(c *Cluster) {
			native()(c)
			c.FixedSubnet, c.NodeGroups = "mine", map[string]NodeGroup{"far": {Subnet: "other"}}
		}},
		{"labels.cloud_provider_enabled", "a second", native("cloud_provider_enabled", "true")},
		{"labels.ingress_controller", "host ports", native("ingress_controller", "traefik")},
		{"labels.service_cluster_ip_range", "take half", native(ServiceRange, "10.254.0.0/27")},
		{"labels.neutron_network_subnetlen", "two namespaces", native("neutron_network_subnetlen", "16")},
		{"labels.neutron_warm_ports", "only 20 ports", native("neutron_binding", "interface", "neutron_warm_ports", "21")},
		{"template.server_type", "virtual machines", func(c *Cluster) { native("neutron_binding", "interface")(c); c.Template.ServerType = "bm" }},
		{"labels.cinder_csi_enabled", "Remove one", func(c *Cluster) { labelled("cinder_csi_enabled", "false")(c); c.Template.VolumeDriver = "cinder" }},
		{"docker_volume_size", "device tag", func(c *Cluster) { c.DockerVolumeSize, c.Template.ServerType = new(5), "bm" }},
		{"grafana", "prometheus_monitoring", func(c *Cluster) { c.Grafana.Password = "hunter2" }},
		{"credential_rotation", "acts in the cloud", func(c *Cluster) { c.CredentialRotation = "1" }},
		{"application_credential", "go together", func(c *Cluster) { c.Credential.ID, c.Template.VolumeDriver = "1", "cinder" }},
		{"template.network_driver", "Choose from: flannel", func(c *Cluster) { c.Template.NetworkDriver = "docker" }},
		{"template.apiserver_port", "Another program", func(c *Cluster) { c.Template.APIServerPort = new(2379) }},
		{"template.dns_nameserver", "IPv4 address", func(c *Cluster) { c.Template.DNSNameserver = "192.0.2.1,dns.example" }},
		{"template.http_proxy", "proxy_credentials", func(c *Cluster) { c.Template.HTTPProxy = "http://me:hunter2@proxy:3128" }},
		{"template.https_proxy", "URL", func(c *Cluster) { c.Template.HTTPSProxy = "me:hunter2@proxy:3128" }},
		{"template.insecure_registry", "no scheme", func(c *Cluster) { c.Template.InsecureRegistry = "http://registry:5000" }},
		{"template.extra_ca_bundle", "file(", func(c *Cluster) { c.Template.ExtraCABundle = "ca.pem" }},
		{"template.files.0.path", "absolute", func(c *Cluster) { c.Template.Files = []File{{Path: "/etc/../x"}} }},
		{"template.files.1.path", "twice", func(c *Cluster) { c.Template.Files = []File{{Path: "/x"}, {Path: "/x"}} }},
		{"template.files.0.permissions", "octal", func(c *Cluster) { c.Template.Files = []File{{Path: "/x", Permissions: "rw"}} }},
		{"template.network_driver_spec.labels.kube_tag", "Move it", func(c *Cluster) {
			c.Template.NetworkDriverSpec = &Driver{Driver: "flannel", Labels: map[string]string{KubeTag: "v1.34.0"}}
		}},
		{"labels.kube_tag", "v1.33.0 or later", labelled(KubeTag, "v1.28.2")},
		{"labels.flannel_backend", "vxlan, host-gw, udp", labelled("flannel_backend", "wireguard")},
		{"labels.container_infra_prefix", "end in a slash", labelled(ImagePrefix, "registry.example.com/k8s")},
		{"labels.kubeapi_options", "apiserver_port", labelled(APIServerOptions, "--secure-port=443")},
		{"labels.kubeproxy_options", "would ignore --bogus", labelled(KubeProxyOptions, "--bogus")},
		{"labels.kubeproxy_options", "--conntrack-min", labelled(KubeProxyOptions, "--conntrack-min=lots")},
		{"labels.grafana_admin_passwd", "grafana.admin_password", labelled("grafana_admin_passwd", "hunter2")},
		{"labels.fixed_subnet_cidr", "overlaps the pod range", labelled(SubnetRange, "10.100.0.0/24")},
		{"labels.service_cluster_ip_range", "overlaps the service range", labelled(ServiceRange, "10.0.0.0/16")},
		{"labels.fixed_subnet_cidr", "room for 8 nodes", func(c *Cluster) { labelled(SubnetRange, "10.0.0.0/28")(c); c.NodeCount = new(8) }},
		{"labels", "room for 248 nodes", func(c *Cluster) { c.NodeCount = new(248) }},
		{"labels.flannel_network_cidr", "holds 4 node ranges", func(c *Cluster) { labelled("flannel_network_cidr", "10.100.0.0/22")(c); c.NodeCount = new(4) }},
		{"labels.flannel_network_subnetlen", "at least four", labelled("flannel_network_subnetlen", "17")},
	} {
		config := valid()
		test.edit(&config)
		got := config.Validate(nil)
		if len(got) != 1 || got[0].Warning || got[0].Path.String() != test.at || !strings.Contains(got[0].Detail, test.phrase) {
			t.Errorf("got %+v, want one error at %s with %q", got, test.at, test.phrase)
		} else if strings.Contains(got[0].Detail, "hunter2") {
			t.Errorf("the message repeats a password: %s", got[0].Detail)
		}
	}
}

func TestWarnings(t *testing.T) {
	for phrase, edit := range map[string]func(*Cluster){
		`nearest known label is "kube_tag"`: labelled("kubetag", "v1.34.3"),
		"boot from local disk":              labelled(BootVolumeType, "fast"),
		"the network driver calico":         labelled("calico_tag", "v3.32.1"),
		"the add-on ingress":                labelled("ingress_controller_role", "edge"),
		"exists already":                    func(c *Cluster) { labelled(SubnetRange, "10.100.0.0/24")(c); c.FixedNetwork = "mine" },
	} {
		config := valid()
		edit(&config)
		if got := config.Validate(nil); len(got) != 1 || !got[0].Warning || !strings.Contains(got[0].Detail, phrase) {
			t.Errorf("got %+v, want one warning with %q", got, phrase)
		}
	}
}

func TestChecksWaitForWhatIsUnknown(t *testing.T) {
	for _, test := range []struct {
		unknown Path
		edit    func(*Cluster)
	}{
		{Path{"template"}, func(c *Cluster) { c.Template = Template{} }},
		{Path{"labels", SubnetRange}, func(c *Cluster) { c.NodeCount = new(250) }},
		{Path{"fixed_network"}, labelled(ServiceRange, "10.0.0.0/16")},
	} {
		config := valid()
		test.edit(&config)
		if got := config.Validate(nil); !got.HasError() {
			t.Errorf("with %v known there is no fault to wait for", test.unknown)
		}
		if got := config.Validate(Unknowns{test.unknown}); len(got) > 0 {
			t.Errorf("with %v unknown got %+v, want nothing", test.unknown, got)
		}
	}
}

func TestTemplateReportsOnlyOverlapsThatItSpellsOut(t *testing.T) {
	template := valid().Template
	template.Labels = map[string]string{ServiceRange: "10.0.0.0/16"}
	if got := template.Validate(nil); len(got) > 0 {
		t.Errorf("got %+v, although a cluster can still move the subnet", got)
	}
	template.Labels[SubnetRange] = "10.0.1.0/24"
	if got := template.Validate(nil); len(got) != 1 || got[0].Path.String() != "labels."+SubnetRange {
		t.Errorf("got %+v, want an overlap at the subnet's label", got)
	}
}

func TestEveryLabelIsDocumentedAndItsDefaultIsCanonical(t *testing.T) {
	for _, l := range Labels {
		if l.Refusal == "" && (l.Help == "" || l.Effect == "" || l.Type == "") {
			t.Errorf("%s lacks its help, effect or type", l.Name)
		}
		if got, err := l.Parse(l.Default); l.Default != "" && (got != l.Default || err != nil) {
			t.Errorf("the default of %s, %q, reads as %q, %v", l.Name, l.Default, got, err)
		}
	}
}

func TestVersionsAreComparedWithoutTheSpaceAroundThem(t *testing.T) {
	c := Cluster{Name: "prod", Template: Template{COE: Kubernetes, Image: "node"}, Labels: map[string]string{KubeTag: "v1.34.3\n"}}
	c.NodeGroups = map[string]NodeGroup{"old": {Labels: map[string]string{KubeTag: "v1.33.4\n"}}, "new": {Labels: map[string]string{KubeTag: "v1.34.3"}}}
	if problems := c.Validate(nil); len(problems) > 0 {
		t.Errorf("got %v", problems)
	}
}
