//go:build unix

package acceptance

import "testing"

// TestAccDayTwo takes one cluster through every change while it serves requests.
// A chapter can also run alone, on a new cluster: -run DayTwo/repair.
func TestAccDayTwo(t *testing.T) {
	l := newLife(t, need(t, "BAY_TEST_OLD_IMAGE"), need(t, "BAY_TEST_OLD_VERSION"))
	l.live(func() {
		l.serving("scaling", l.scaling)
		l.serving("repair", l.repair)
		l.serving("rolls", l.rollingUpdates)
		l.serving("masters", l.masters)
		l.serving("upgrade", l.upgrade)
		l.serving("rotation", l.rotation)
		l.serving("keys", l.keys)
		l.serving("restore", l.restore)
		l.serving("protection", l.protection)
		l.chapter("outages", l.outages)
	})
}

// TestAccRotation rotates the CAs of three masters and two workers, and then needs a new node of each kind.
func TestAccRotation(t *testing.T) {
	l := newLife(t, need(t, "BAY_TEST_IMAGE"), "")
	l.set(vars{"downstream": false, "master_count": 3})
	l.live(func() {
		l.serving("rotation", l.rotate)
		l.serving("joining", func() {
			l.apply("rebuild", vars{"rebuild": vars{l.now.masters[0].name: "1"}, "node_count": 3})
			l.checkReplaced(l.was.masters[0])
			l.now.checkPodToPod(l.t, l.now.workers[2], l.now.workers[0])
		})
	})
}
