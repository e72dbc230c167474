package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cluster/workers"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	noOp         = "no-op"
	inPlace      = "in place"
	rollsMasters = "rolls master"
	rollsWorkers = "rolls worker"
	rollsAll     = "rolls master worker"
	refusal      = "refused"
)

// effectOf plans an edit, given as the JSON of one argument at its path.
func (f *fixture) effectOf(base spec.Cluster, path, value string) string {
	f.config = spec.Cluster{}
	f.check(json.Unmarshal(simtest.Must(json.Marshal(base))(f.T), &f.config))
	f.config.NodeGroups = base.NodeGroups
	steps := strings.Split(path, ".")
	for _, step := range slices.Backward(steps[1:]) {
		value = fmt.Sprintf("{%q: %s}", step, value)
	}
	if steps[0] == "node_groups" {
		f.config.NodeGroups, _ = spec.ParseNodeGroups(json.RawMessage(value))
	} else {
		f.check(json.Unmarshal(fmt.Appendf(nil, "{%q: %s}", steps[0], value), &f.config))
	}
	if problems := f.config.Validate(nil); problems.HasError() {
		return refusal
	}
	want := f.want()
	if len(planner.IdentityChanges(f.record.State, f.record.State.Region, f.config, nil, want)) > 0 {
		return refusal
	}
	plan := planner.Update(f.record, want)
	var rolled []string
	for _, change := range plan.Changes() {
		if change.Action == reconcile.Replace && change.Kind != balancer.LoadBalancer && change.Kind != workers.Latecomers {
			rolled = append(rolled, string(change.Kind))
		}
	}
	switch {
	case len(plan.Errors) > 0:
		return refusal
	case len(rolled) > 0:
		return "rolls " + strings.Join(model.SortedSet(rolled), " ")
	case len(plan.Changes().Lines()) > 0:
		return inPlace
	default:
		return noOp
	}
}

// arguments lists the paths of a struct's JSON fields.
func arguments(prefix string, t reflect.Type) (paths []string) {
	for _, field := range reflect.VisibleFields(t) {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name {
		case "", "-", "labels":
		case "template", "rollout":
			paths = append(paths, arguments(prefix+name+".", field.Type)...)
		default:
			paths = append(paths, prefix+name)
		}
	}
	return paths
}

func TestThePlanTellsWhatEachArgumentAndLabelDoes(t *testing.T) {
	f := newFixture(t, simcloud.Config{Swift: true, OctaviaProviders: bothProviders})
	f.config.Template.HTTPProxy, f.config.Template.ExternalNetwork = "http://proxy.example:3128", "public"
	f.config.Template.Labels = map[string]string{spec.BootVolumeSize: "20"}
	f.config.NodeGroups = map[string]spec.NodeGroup{"big": {}}
	f.apply()
	base := f.config
	f.AddImage("newer")
	f.AddExternalNetwork("other")
	f.lend("10.7.0.0/24", true)
	simtest.Must(f.manager.Cloud.CreateSecurityGroup(f.Context(), cloud.OwnerTag{}, "mine"))(t)
	existing := simtest.Must(f.manager.Cloud.CreateFloatingIP(f.Context(), cloud.OwnerTag{}, f.publicID(), ""))(t)
	ca := simtest.Must(engine.NewCAs(time.Now()))(t).CA.Public

	tests := map[string][2]string{
		"name":                {`"test"`, refusal},
		"master_count":        {`3`, inPlace},
		"node_count":          {`0`, inPlace},
		"flavor":              {`"m1.large"`, rollsWorkers},
		"master_flavor":       {`"m1.large"`, rollsMasters},
		"keypair":             {`"ops"`, rollsAll},
		"fixed_network":       {`"mine"`, refusal},
		"fixed_subnet":        {`"mine"`, refusal},
		"floating_ip_enabled": {`false`, refusal},
		"master_lb_enabled":   {`false`, refusal},
		"api_floating_ip":     {`"` + existing.Address.String() + `"`, refusal},
		"security_groups":     {`["mine"]`, inPlace},
		"secret_files":        {`{"/a": "b"}`, rollsAll},
		"proxy_credentials":   {`"a:b"`, rollsAll},
		"merge_labels":        {`false`, noOp},
		"node_labels":         {`{"a": "b"}`, inPlace},
		"node_taints":         {`["a:NoSchedule"]`, inPlace},
		"rebuild":             {`{"*": "1"}`, rollsAll},
		"nodes_to_remove":     {`["prod-worker-0"]`, noOp},
		"repair":              {`false`, noOp},
		"key_storage":         {`"barbican"`, inPlace},
		"ca_rotation":         {`{"name": "1", "stage": "trust"}`, inPlace},
		"restore":             {`{"snapshot_url": "http://a.example/b", "sha256": "` + strings.Repeat("0", 64) + `"}`, refusal},

		"server_metadata":        {`{"a": "b"}`, inPlace},
		"server_tags":            {`["a"]`, inPlace},
		"secrets_key_rotation":   {`{"name": "1", "stage": "add"}`, rollsMasters},
		"admin_rotation":         {`"1"`, inPlace},
		"s3_credential":          {`{"access_key_id": "unused"}`, refusal},
		"docker_volume_size":     {`10`, rollsAll},
		"grafana":                {`{"admin_password": "unused"}`, refusal},
		"credential_rotation":    {`"unused"`, refusal},
		"application_credential": {`{"id": "unused", "secret_wo": "b"}`, refusal},

		"rollout.max_surge":        {`2`, noOp},
		"rollout.max_unavailable":  {`2`, noOp},
		"rollout.drain_timeout":    {`"1h"`, noOp},
		"rollout.upgrade_strategy": {`"in-place"`, noOp},
		"rollout.skip_drain":       {`true`, noOp},

		"node_groups.big.node_count":              {`2`, inPlace},
		"node_groups.big.flavor":                  {`"m1.large"`, rollsWorkers},
		"node_groups.big.image":                   {`"newer"`, rollsWorkers},
		"node_groups.big.availability_zones":      {`["zone-b"]`, rollsWorkers},
		"node_groups.big.node_labels":             {`{"a": "b"}`, inPlace},
		"node_groups.big.node_taints":             {`["a:NoSchedule"]`, inPlace},
		"node_groups.big.security_groups":         {`["mine"]`, inPlace},
		"node_groups.big.subnet":                  {`"mine"`, refusal},
		"node_groups.big.post_join_commands":      {`["true"]`, rollsWorkers},
		"node_groups.big.rollout.max_surge":       {`2`, noOp},
		"node_groups.big.labels.kube_tag":         {`"v1.33.4"`, rollsWorkers},
		"node_groups.big.labels.kubelet_options":  {`"--v=4"`, rollsWorkers},
		"node_groups.big.labels.boot_volume_size": {`0`, rollsWorkers},
		"node_groups.big.labels.boot_volume_type": {`"fast"`, rollsWorkers},
		"node_groups.big.labels.etcd_tag":         {`"1"`, refusal},

		"template.version":             {`3`, refusal},
		"template.private":             {`{}`, noOp},
		"template.docker_volume_size":  {`10`, rollsAll},
		"template.volume_driver":       {`"cinder"`, inPlace},
		"template.registry_enabled":    {`true`, inPlace},
		"template.name":                {`"other"`, noOp},
		"template.coe":                 {`"swarm"`, refusal},
		"template.image":               {`"newer"`, rollsAll},
		"template.flavor":              {`"m1.large"`, rollsWorkers},
		"template.master_flavor":       {`"m1.large"`, rollsMasters},
		"template.keypair_id":          {`"ops"`, rollsAll},
		"template.server_type":         {`"bm"`, refusal},
		"template.external_network_id": {`"other"`, refusal},
		"template.fixed_network":       {`"mine"`, refusal},
		"template.fixed_subnet":        {`"mine"`, refusal},
		"template.dns_nameserver":      {`"192.0.2.53"`, rollsAll},
		"template.network_driver":      {`"flannel"`, noOp},
		"template.network_driver_spec": {`{"driver": "flannel", "labels": {"flannel_backend": "udp"}}`, refusal},
		"template.floating_ip_enabled": {`false`, refusal},
		"template.master_lb_enabled":   {`false`, refusal},
		"template.apiserver_port":      {`8443`, refusal},
		"template.http_proxy":          {`"http://other.example"`, rollsAll},
		"template.https_proxy":         {`"http://other.example"`, rollsAll},
		"template.no_proxy":            {`"a.example"`, rollsAll},
		"template.insecure_registry":   {`"a.example"`, rollsAll},
		"template.extra_ca_bundle":     {fmt.Sprintf("%q", ca), rollsAll},
		"template.files":               {`[{"path": "/a", "content": "b"}]`, rollsAll},
		"template.pre_join_commands":   {`["true"]`, rollsAll},
		"template.post_join_commands":  {`["true"]`, rollsAll},

		"labels.kube_tag":                        {`"v1.37.0"`, rollsAll},
		"labels.cluster_profile":                 {`"minimal"`, rollsAll},
		"labels.authentication_config":           {`"anonymous: {enabled: true}"`, rollsMasters},
		"labels.worker_server_group_policy":      {`"none"`, rollsWorkers},
		"labels.addon_workloads":                 {`"bay-metrics-server: {replicas: 2}"`, inPlace},
		"labels.admin_certificate_lifetime":      {`"24h"`, noOp},
		"labels.backup_storage":                  {`"swift"`, inPlace},
		"labels.audit_policy":                    {`"rules: [{level: None}]"`, rollsMasters},
		"labels.pod_security_standard":           {`"restricted"`, rollsMasters},
		"labels.kubelet_config":                  {`"podPidsLimit: 9"`, rollsAll},
		"labels.kubeadm_patches":                 {`"[{target: etcd, patch: {}}]"`, rollsMasters},
		"labels.control_plane_volumes":           {`"scheduler: [{name: a, hostPath: /a, mountPath: /a}]"`, rollsMasters},
		"labels.metrics_server_enabled":          {`"false"`, inPlace},
		"labels.metrics_server_tag":              {`"1"`, inPlace},
		"labels.etcd_tag":                        {`"1"`, rollsMasters},
		"labels.coredns_tag":                     {`"1"`, rollsMasters},
		"labels.container_infra_prefix":          {`"a.example/"`, rollsAll},
		"labels.kube_binary_mirror":              {`"http://a.example"`, rollsAll},
		"labels.containerd_version":              {`"apt"`, rollsAll},
		"labels.containerd_binary_mirror":        {`"http://a.example"`, rollsAll},
		"labels.apt_mirror":                      {`"http://a.example"`, rollsAll},
		"labels.cgroup_driver":                   {`"cgroupfs"`, rollsAll},
		"labels.admission_control_list":          {`"AlwaysPullImages"`, rollsMasters},
		"labels.pod_metadata_enabled":            {`"true"`, rollsAll},
		"labels.kubelet_options":                 {`"--v=4"`, rollsAll},
		"labels.kubeapi_options":                 {`"--v=4"`, rollsMasters},
		"labels.kubecontroller_options":          {`"--v=4"`, rollsMasters},
		"labels.kubescheduler_options":           {`"--v=4"`, rollsMasters},
		"labels.kubeproxy_options":               {`"--v=4"`, rollsAll},
		"labels.service_cluster_ip_range":        {`"10.253.0.0/16"`, refusal},
		"labels.dns_cluster_domain":              {`"a.example"`, refusal},
		"labels.fixed_subnet_cidr":               {`"10.1.0.0/24"`, refusal},
		"labels.master_lb_floating_ip_enabled":   {`"false"`, refusal},
		"labels.master_lb_allowed_cidrs":         {`"192.0.2.0/24"`, inPlace},
		"labels.ssh_allowed_cidrs":               {`"192.0.2.0/24"`, inPlace},
		"labels.nodeport_allowed_cidrs":          {`"0.0.0.0/0"`, inPlace},
		"labels.icmp_allowed_cidrs":              {`"0.0.0.0/0"`, inPlace},
		"labels.host_ports_enabled":              {`"true"`, inPlace},
		"labels.api_server_cert_sans":            {`"k8s.example.test"`, rollsMasters},
		"labels.etcd_lb_enabled":                 {`"true"`, refusal},
		"labels.octavia_provider":                {`"ovn"`, refusal},
		"labels.api_server_lb_flavor":            {`"ha"`, inPlace},
		"labels.api_server_lb_availability_zone": {`"lb-zone"`, inPlace},
		"labels.availability_zone":               {`"zone-b"`, rollsAll},
		"labels.master_server_group_policy":      {`"anti-affinity"`, refusal},
		"labels.boot_volume_size":                {`"40"`, rollsAll},
		"labels.boot_volume_type":                {`"fast"`, rollsAll},
		"labels.auto_healing_enabled":            {`"true"`, noOp},
		"labels.auto_healing_delay":              {`"1h"`, noOp},
		"labels.certificate_lifetime":            {`"8760h"`, rollsMasters},
		"labels.certificate_renew_before":        {`"87600h"`, noOp},
		"labels.flannel_network_cidr":            {`"10.101.0.0/16"`, refusal},
		"labels.flannel_network_subnetlen":       {`"25"`, refusal},
		"labels.flannel_backend":                 {`"host-gw"`, refusal},
		"labels.flannel_tag":                     {`"1"`, rollsAll},
		"labels.flannel_cni_tag":                 {`"1"`, rollsAll},
	}
	for _, other := range otherClusters {
		t.Run(other.name, other.checkEffects)
	}
	documented := map[label.Effect][]string{label.InPlace: {noOp, inPlace}, label.NewMasters: {rollsMasters}, label.NewWorkers: {rollsWorkers}, label.NewNodes: {rollsAll}, label.NewCluster: {refusal}}
	for _, l := range spec.Labels {
		path := "labels." + l.Name
		effect := tests[path][1]
		for _, other := range otherClusters {
			effect = cmp.Or(effect, other.edits[l.Name][1])
		}
		if l.Refusal != "" {
			tests[path] = [2]string{`"true"`, refusal}
		} else if !slices.Contains(documented[l.Effect], effect) {
			t.Errorf("the manual says %q of %s, and this table %q", l.Effect, l.Name, effect)
		}
	}
	for _, path := range arguments("", reflect.TypeFor[spec.Cluster]()) {
		if _, ok := tests[path]; !ok {
			t.Errorf("the table lacks %s", path)
		}
	}
	for path, test := range tests {
		f.equal(path+" = "+test[0], f.effectOf(base, path, test[0]), test[1])
	}
}
