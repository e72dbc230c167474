package provider_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestSweepCreate(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject { return sweptShell(t, "", "node_count = 1").subject("apply") })
}

func TestSweepChange(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		return sweptShell(t, "node_count = 2", "node_count = 1\nrebuild = { worker = \"1\" }").subject("apply")
	})
}

func TestSweepDestroy(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		return sweptShell(t, "node_count = 1", "node_count = 1").subject("destroy")
	})
}

// sweptShell has a cluster and its service with the first arguments, if any, and the second in its configuration.
func sweptShell(t *testing.T, applied, edited string) shell {
	s := shellIn(t, simtest.Start(t, simcloud.Config{PageSize: 100}))
	if applied != "" {
		s.apply(s.config("", applied) + serviceOnProd)
	}
	s.write("main.tf", s.config("", edited)+serviceOnProd)
	return s
}

func (s shell) subject(command string) simtest.Subject {
	state, _ := os.ReadFile(filepath.Join(s.Dir, "terraform.tfstate")) // there is none before the first apply
	data := s.data()
	return simtest.Subject{
		World:     s.World,
		Terraform: func(ctx context.Context) error { return s.interruptible(ctx, command, "-auto-approve", "-no-color") },
		Forget:    func() { s.write("terraform.tfstate", string(state)) },
		Recover: func(bool) {
			if data == "" && command == "apply" {
				data = s.data() // what the failed run has begun is to be kept as well
			}
			s.recover(command)
		},
		Check: func() {
			if command == "apply" {
				s.succeeds("plan", "-detailed-exitcode")
				s.equal("whether etcd has its data", data == "" || s.data() == data, true)
			}
		},
		Destroy: func() {
			if command == "apply" {
				s.succeeds("destroy", "-auto-approve")
			}
			s.equal("what is left", s.Objects(), []simcloud.Object(nil))
		},
	}
}

// interruptible counts a warning as an error.
func (s shell) interruptible(ctx context.Context, args ...string) error {
	command := s.Command(ctx, args...)
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	out, err := command.CombinedOutput()
	if err == nil && strings.Count(string(out), "Warning:") > strings.Count(string(out), "Warning: Provider development overrides") {
		err = errors.New("it has warned")
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// recover runs the command again, and imports what it is told to: a create that is killed with its last call has succeeded.
func (s shell) recover(command string) {
	s.t.Helper()
	for _, resource := range [][2]string{{prod, "prod"}, {webService, "web"}} {
		out, err := s.try(command, "-auto-approve")
		if err == nil {
			return
		}
		if !says("already has a").MatchString(out) {
			s.t.Fatalf("the next %s has failed:\n%s", command, out)
		}
		if !strings.Contains(s.read("terraform.tfstate"), `"name": "`+resource[1]+`"`) {
			s.succeeds("import", resource[0], resource[1])
		}
	}
	s.succeeds(command, "-auto-approve")
}
