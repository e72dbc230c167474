package acceptance

import "testing"

// The second worker goes only after the first is back, so no request is answered then unless the first gets traffic again.
func TestAccServiceThroughARollingUpdate(t *testing.T) {
	d := newDesk(newScenario(t, "service_rolling.tf"))
	d.live(func() {
		c, web := d.cluster(), d.state()[serviceAddress]
		c.deployWeb(t)
		eventually(t, "the service to answer", func() error { _, err := tally(t, web.http(80, "/name")); return err })
		stop := keepAsking(t, web.http(80, "/name"))
		d.set(vars{"rebuild": vars{c.workers[0].name: "1", c.workers[1].name: "1"}})
		d.succeed("apply", "-auto-approve")
		stop()
		d.succeed("plan", "-detailed-exitcode")
		must(tally(t, web.http(80, "/name")))(t)
	})
}
