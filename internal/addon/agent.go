package addon

import (
	"cmp"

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

var agent = Addon{
	Name:  AgentName,
	Title: "the agent",
	Labels: label.Table{
		switchLabel(AgentLabel, "Have `bay-agent` give each Service of type `LoadBalancer` a load balancer, through its NodePorts. The driver `neutron` always runs the agent."),
		{
			Name: AgentImageLabel, Type: label.String, Effect: label.InPlace,
			Check: label.Matches(`([a-zA-Z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*`, "a repository without its tag, such as registry.example.com/platform/bay-agent"),
			Help:  "Repository to which you have pushed `make agent-image`; by default `<container_infra_prefix>bay-agent`.",
		},
		tagLabel(agentTag, "bay-agent", agentDefaultTag),
	},
	Credential: true, CloudService: Octavia,
	Dependents: servicesWith(AgentFinalizer),
	wanted:     func(labels label.Values, a Arguments) bool { return a.NativePods || labels.Bool(AgentLabel) },
}

// AgentImage is empty if nothing says where it is, as it is published nowhere.
func AgentImage(labels label.Values, prefix string) string {
	if labels[AgentImageLabel] == "" && prefix == "" {
		return ""
	}
	return cmp.Or(labels[AgentImageLabel], prefix+"bay-agent") + ":" + cmp.Or(labels[agentTag], agentDefaultTag)
}
