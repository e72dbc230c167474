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
