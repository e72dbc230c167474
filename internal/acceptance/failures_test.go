package acceptance

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
)

// secret is planted in what a node is given, and must not come back in an error.
const secret = "not-for-the-console"

func TestAccFailedBoot(t *testing.T) {
	for _, test := range []struct {
		name    string
		labels  map[string]string
		command string
		want    []string
	}{
		{
			name:    "pre_join_commands",
			command: "echo cannot reach https://user:" + secret + "@mirror.invalid; (exit 7); echo went on",
			want:    []string{`step "pre-join"`, "pre_join_commands[1] ended with exit status 7", "cannot reach https://***@mirror.invalid"},
		},
		{
			name:   "kubeapi_options",
			labels: map[string]string{"kubeapi_options": "--audit-log-maxaeg=3"},
			want:   []string{`step "init"`, "unknown flag: --audit-log-maxaeg"},
		},
		{
			name:   "kubelet_options",
			labels: map[string]string{"kubelet_options": "--max-pods=many"},
			want:   []string{`step "init"`, "refused its options", "--max-pods"},
		},
		{
			name:   "flannel_tag",
			labels: map[string]string{"flannel_tag": "no-such-tag"},
			want:   []string{`step "images"`, "cannot pull", "flannel:no-such-tag"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newScenario(t, "cluster.tf")
			s.label(test.labels)
			// Without workers, it is certain which node fails first.
			s.set(map[string]any{"node_count": 0, "pre_join_commands": []string{"token=" + secret, cmp.Or(test.command, "true")}})
			var console string
			message := s.runToFailure(func() {
				for _, id := range s.footprint.ids("servers") {
					console += s.cloud.console(t, id)
				}
			})
			contains(t, "the error", message, append(test.want, "node "+s.name+"-master-0 failed")...)
			contains(t, "the console", console, test.want[1:]...)
			lacks(t, "the error", message, secret, "PRIVATE KEY", "went on")
			lacks(t, "the console", console, secret, "PRIVATE KEY")
		})
	}
}

func TestAccTooFewHosts(t *testing.T) {
	s := newScenario(t, "cluster.tf")
	s.set(map[string]any{"master_count": 3, "node_count": 0, "image": cmp.Or(os.Getenv("BAY_TEST_NOOP_IMAGE"), need(t, "BAY_TEST_IMAGE"))})
	s.label(map[string]string{"master_server_group_policy": "anti-affinity", "availability_zone": need(t, "BAY_TEST_SMALL_ZONE")})
	var faults []string
	message := s.runToFailure(func() {
		for _, id := range s.footprint.ids("servers") {
			if fault := s.cloud.server(t, id).Fault.Message; fault != "" {
				faults = append(faults, oneLine(fault))
			}
		}
	})
	contains(t, "the error", message, s.name+"-master-", "anti-affinity")
	// Its words depend on whether the scheduler or a compute host noticed.
	if !slices.ContainsFunc(faults, func(fault string) bool { return strings.Contains(message, fault) }) {
		t.Errorf("the error has none of Nova's faults %q:\n%s", faults, message)
	}
}
