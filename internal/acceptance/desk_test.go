package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// desk is a folder with a state of its own, in which Terraform and the provider run as processes.
type desk struct {
	*scenario
	*workspace.Workspace
}

func newDesk(s *scenario) desk {
	d := desk{s, must(workspace.New(s.t.Context(), s.t.TempDir()))(s.t)}
	noError(s.t, d.Write("main.tf", []byte(testdata(s.t, "variables.tf")+testdata(s.t, s.file))))
	return d
}

// command prepares a run with the variables as they are now.
func (d desk) command(args ...string) *exec.Cmd {
	noError(d.t, d.SetVariables(d.variables))
	return d.Command(d.t.Context(), args...)
}

// succeed and fail return what Terraform has said, as one line.

func (d desk) succeed(args ...string) string {
	d.t.Helper()
	return oneLine(must(workspace.Output(d.command(append(args, "-no-color")...)))(d.t))
}

func (d desk) fail(args ...string) string {
	d.t.Helper()
	out, err := workspace.Output(d.command(append(args, "-no-color")...))
	if err == nil {
		d.t.Fatalf("terraform %v succeeded:\n%s", args, out)
	}
	return oneLine(out + " " + err.Error())
}

// claimVolume makes what Cinder CSI would for a claim, and returns its ID.
func (d desk) claimVolume(clusterID string) string {
	return must(volumes.Create(d.t.Context(), d.cloud.cinder, volumes.CreateOpts{
		Name: "pvc-" + d.name, Size: 1, Metadata: map[string]string{"cinder.csi.openstack.org/cluster": clusterID},
	}, nil).Extract())(d.t).ID
}

func (d desk) file(name string) string {
	return string(must(os.ReadFile(filepath.Join(d.Dir, name)))(d.t))
}

func (d desk) show(into any, file ...string) {
	text := must(workspace.Output(d.command(append([]string{"show", "-json"}, file...)...)))(d.t)
	noError(d.t, json.Unmarshal([]byte(text), into))
}

// state returns each resource's attributes by its address, as terraform-plugin-testing spells them.
func (d desk) state() map[string]balanced {
	var state tfjson.State
	d.show(&state)
	resources := map[string]balanced{}
	for _, r := range state.Values.RootModule.Resources {
		resources[r.Address] = balanced{}
		for name, value := range r.AttributeValues {
			flatten(name, value, resources[r.Address])
		}
	}
	return resources
}

func flatten(path string, value any, into map[string]string) {
	switch value := value.(type) {
	case nil:
	case vars:
		for name, item := range value {
			flatten(path+"."+name, item, into)
		}
	case []any:
		into[path+".#"] = strconv.Itoa(len(value))
		for i, item := range value {
			flatten(path+"."+strconv.Itoa(i), item, into)
		}
	default:
		into[path] = fmt.Sprint(value)
	}
}
