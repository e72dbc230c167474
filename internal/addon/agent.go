package addon

import (
	"cmp"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// What other packages must know of the agent.
const (
	AgentName       = "agent"
	AgentLabel      = "bay_agent_enabled"
	AgentImageLabel = "bay_agent_image"
	// AgentFinalizer keeps a Service until the agent has deleted its load balancer. It is a stored format.
	AgentFinalizer = "terraform-provider-bay/load-balancer"
)

const agentTag, agentDefaultTag = "bay_agent_tag", "v1"

// AgentImageLabels also hold for the node controller, which is in the same image.
var AgentImageLabels = []string{AgentImageLabel, agentTag}

var agent = Addon{
	Name:  AgentName,
	Title: "the agent",
	Labels: label.Table{
		switchLabel(AgentLabel, "Have `bay-agent` give each Service of type `LoadBalancer` a load balancer, through its NodePorts. The driver `neutron` always runs the agent."),
		{
			Name: AgentImageLabel, Type: label.String, Effect: label.InPlace,
			Check: label.Matches(`([a-zA-Z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*`, "a repository without its tag, such as registry.example.com/platform/bay-agent"),
			Help:  "Repository of [the agent's image](neutron.md#the-agents-image); by default `<container_infra_prefix>bay-agent`, or without a mirror the one that is published with the provider's release.",
		},
		tagLabel(agentTag, "bay-agent", agentDefaultTag),
	},
	Credential: true, CloudService: Octavia,
	Dependents: servicesWith(AgentFinalizer),
	wanted:     func(labels label.Values, a Arguments) bool { return a.NativePods || labels.Bool(AgentLabel) },
}

// publishedAgent is set by the linker in a release, to the image that is published with it.
var publishedAgent string

// AgentImage is empty in a build from source, unless a label says where the image is.
func AgentImage(labels label.Values, prefix string) string {
	tag := cmp.Or(labels[agentTag], agentDefaultTag)
	repository, release, _ := strings.Cut(publishedAgent, ":")
	switch {
	case labels[AgentImageLabel] != "" || prefix != "":
		return cmp.Or(labels[AgentImageLabel], prefix+"bay-agent") + ":" + tag
	case publishedAgent == "":
		return ""
	default:
		return repository + ":" + lo.Ternary(tag == agentDefaultTag, release, tag)
	}
}
