package spec

import "testing"

func TestContainerdDownload(t *testing.T) {
	const file = "/v2.3.7/containerd-static-2.3.7-linux-"
	for _, test := range []struct {
		labels map[string]string
		want   string
	}{
		{nil, containerdReleases + file},
		{map[string]string{KubeTag: "v1.99.0"}, containerdReleases + file},
		{map[string]string{KubeTag: "v1.34.3"}, ""},
		{map[string]string{containerdVersion: "apt"}, ""},
		{map[string]string{AptMirror: "http://a.example"}, ""},
		{map[string]string{KubeBinaryMirror: "http://a.example"}, ""},
		{map[string]string{AptMirror: "http://a.example", containerdMirror: "http://b.example/"}, "http://b.example" + file},
		{map[string]string{AptMirror: "http://a.example", containerdVersion: "2.4.2"}, containerdReleases + "/v2.4.2/containerd-static-2.4.2-linux-"},
	} {
		settings := Cluster{Template: Template{COE: Kubernetes}, Labels: test.labels}.Settle(nil)
		if got := settings.ContainerdDownload(DefaultGroup); got != test.want {
			t.Errorf("%v gives %q, want %q", test.labels, got, test.want)
		}
	}
}
