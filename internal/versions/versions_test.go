package versions

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

func TestEachMinorUpgradesToTheNextWithItsDefaults(t *testing.T) {
	for i, m := range Minors {
		if _, err := time.Parse(time.DateOnly, m.EndOfLife); err != nil || MinorOf(m.Release) != m.Name || MinorOf(m.OpenStack) != m.Name || !m.ContainerdTooOld("1.5.0") || m.ContainerdTooOld(m.ContainerdRelease) {
			t.Errorf("the row %+v is not sound: %v", m, err)
		}
		if i == 0 {
			continue
		}
		before := Minors[i-1]
		if version.MustParseGeneric(before.Name).Minor()+1 != version.MustParseGeneric(m.Name).Minor() {
			t.Errorf("%s follows %s", m.Name, before.Name)
		}
		if err := CheckEtcd(Etcd(before.Release, before.Etcd), Etcd(m.Release, m.Etcd)); err != nil {
			t.Errorf("from %s to %s: %v", before.Name, m.Name, err)
		}
	}
}

// Upstream supports three minors, and the next may be out before the table has it.
func TestTheDefaultIsOneOfTheTwoNewest(t *testing.T) {
	if Default.Name != Newest().Name && Default.Name != Minors[len(Minors)-2].Name {
		t.Errorf("the default is %s, and the newest %s", Default.Name, Newest().Name)
	}
}

func TestSupportEndsAfterItsLastDay(t *testing.T) {
	minor, _ := Of("v1.34.3")
	lastMinute := time.Date(2026, 10, 27, 23, 59, 0, 0, time.UTC)
	if minor.Ended(lastMinute) || !minor.Ended(lastMinute.Add(time.Minute)) {
		t.Errorf("1.34 does not end with %s", lastMinute)
	}
}

func TestContainerdAsDistributionsSpellIt(t *testing.T) {
	minor, _ := Of("v1.36.0")
	for containerd, want := range map[string]bool{"1.6.20~ds1": true, "2.1.9+ds1": true, "2.2.0": false, "v2.10.1": false, "2.3.7+unknown": false, "": false} {
		if got := minor.ContainerdTooOld(containerd); got != want {
			t.Errorf("containerd %q is too old: %v", containerd, got)
		}
	}
}

func TestCheckEtcd(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{"3.6.16-0", "3.6.5-0", ""},
		{"3.6.11-0", "3.7.0-0", ""},
		{"v3.5.26", "3.6.5-0", ""},
		{"3.7.0-0", "3.8.0-0", ""},
		{"ours", "3.7.0-0", ""},
		{"3.7.0-0", "", ""},
		{"3.6.8-0", "3.7.0-0", `etcd_tag = "3.6.16-0"`},
		{"3.5.24-0", "3.6.5-0", `etcd_tag = "3.5.32-0"`},
		{"3.5.32-0", "3.7.0-0", "cannot skip"},
		{"3.7.0-0", "3.6.16-0", "cannot go back"},
	} {
		if err := CheckEtcd(test.from, test.to); (err == nil) != (test.want == "") || (err != nil && !strings.Contains(err.Error(), test.want)) {
			t.Errorf("from %q to %q: got %v, want %q", test.from, test.to, err, test.want)
		}
	}
}
