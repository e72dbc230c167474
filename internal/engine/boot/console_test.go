package boot

import (
	"os"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

func TestReadConsole(t *testing.T) {
	for console, want := range map[string]Report{
		"Invalid cloud-config provided\n":                     {},
		"bay-boot: begin a\r\nn login: bay-boot: begin b\r\n": {Step: "b"},
		"bay-boot: begin a\nbay-boot: failed a: half a li":    {Step: "a"},
		"bay-boot: begin ready\nbay-boot: done\nreboot\n":     {Step: "ready", Done: true},
		"bay-boot: log \x1b[2Jx\nbay-boot: failed a: b: c\n":  {Step: "a", Failed: true, Cause: "b: c", Log: []string{" [2Jx"}},
		"bay-boot: begin a\nbay-boot: log bay-boot: done\n":   {Step: "a", Log: []string{"bay-boot: done"}},
	} {
		if diff := cmp.Diff(want, ReadConsole(console)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", console, diff)
		}
	}
}

// The real script writes the reports, and the real parser reads them.
func TestStepsReportOnTheConsole(t *testing.T) {
	for steps, want := range map[string]Report{
		`step one true; report done`: {Step: "one", Done: true},
		`work() { echo via http://me:hunter2@proxy; false; echo never; }; step one work; step two true`: {
			Step: "one", Failed: true, Cause: "exit status 1: via http://***@proxy", Log: []string{"via http://***@proxy"},
		},
		`step one fail 'our words'`: {Step: "one", Failed: true, Cause: "our words"},
	} {
		dir := t.TempDir()
		// A pipe, as each report opens the console anew and would empty a file.
		script := exec.CommandContext(t.Context(), "bash", "-c", "set -euo pipefail; exec 3>&1; source files/steps-lib.sh; "+steps)
		script.Env = append(os.Environ(), "WORK="+dir, "LOGS="+dir, "CONSOLE=/dev/fd/3")
		console, err := script.Output()
		if diff := cmp.Diff(want, ReadConsole(string(console))); diff != "" || (err != nil) != want.Failed {
			t.Errorf("%s ended with %v (-want +got):\n%s", steps, err, diff)
		}
	}
}

func TestAssignmentsKeepTextAsText(t *testing.T) {
	text := "it's $(echo no) `echo no` \"$HOME\" \\\nsecond line"
	script := string(label.Assignments(map[string]string{"VALUE": text})) + `printf %s "$VALUE"`
	if got, err := exec.CommandContext(t.Context(), "bash", "-c", script).Output(); err != nil || string(got) != text {
		t.Errorf("the shell read %q, %v", got, err)
	}
}
