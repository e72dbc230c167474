package addon

import (
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

func TestAReleaseKnowsItsAgentsImage(t *testing.T) {
	publishedAgent = "example.com/bay-agent:v9.0.0"
	defer func() { publishedAgent = "" }()
	for _, c := range []struct {
		labels       label.Values
		prefix, want string
	}{
		{label.Values{agentTag: agentDefaultTag}, "", "example.com/bay-agent:v9.0.0"},
		{label.Values{agentTag: "v8.1.0"}, "", "example.com/bay-agent:v8.1.0"},
		{nil, "mirror.example/", "mirror.example/bay-agent:v1"},
		{label.Values{AgentImageLabel: "localhost/bay-agent"}, "mirror.example/", "localhost/bay-agent:v1"},
	} {
		if got := AgentImage(c.labels, c.prefix); got != c.want {
			t.Errorf("with %v and %q, the image is %s, want %s", c.labels, c.prefix, got, c.want)
		}
	}
}
