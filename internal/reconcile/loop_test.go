package reconcile

import (
	"context"
	"fmt"
	"testing"
)

var quiet = Pace{Log: func(context.Context, string, ...map[string]any) {}}

func TestLoopGoesOnOnlyWhileItGetsFurther(t *testing.T) {
	const limit = 5 * MaxStalls
	lines := func(from, to int) (changes Changes) {
		for i := from; i < to; i++ {
			changes = append(changes, Kind("port").Create(fmt.Sprint(i)))
		}
		return changes
	}
	for name, tt := range map[string]struct {
		left func(pass int) Changes
		want int
	}{
		"one less each time":    {func(pass int) Changes { return lines(pass, limit) }, limit},
		"the same each time":    {func(int) Changes { return lines(0, 2) }, MaxStalls},
		"one more each time":    {func(pass int) Changes { return lines(0, pass+1) }, MaxStalls},
		"two whose words vary":  {func(pass int) Changes { return Changes{lines(pass%2, 2)[0].Because(fmt.Sprint(pass))} }, MaxStalls + 1},
		"two that undo another": {func(pass int) Changes { return lines(pass%2, pass%2+1) }, MaxStalls + 1},
	} {
		passes := 0
		err := Loop[*int]{Pace: quiet, Observe: func(context.Context) error { return nil }, Plan: func(error) (Steps[*int], *int, error) {
			if passes == limit {
				return nil, nil, nil
			}
			return Steps[*int]{{Changes: tt.left(passes), Run: func(_ context.Context, passes *int) error { *passes++; return ErrLookAgain }}}, &passes, nil
		}}.Run(t.Context())
		if passes != tt.want || (err == nil) != (tt.want == limit) {
			t.Errorf("%s: %d passes and %v, want %d", name, passes, err, tt.want)
		}
	}
}

func TestApprovalGoesByTheKeyAndNeverByTheWords(t *testing.T) {
	const server, listener Kind = "server", "listener"
	shown := Changes{server.Replace("a").Because("it is old"), listener.Update("web").To("192.0.2.0/24").With(Access).As("admit")}
	for change, approved := range map[Change]bool{
		server.Replace("a").Because("it has failed").As("rebuild {name}"): true,
		server.Create("b"):                         true,
		server.Replace("b").As(shown[0].Summary()): false,
		server.Delete("a"):                         false,
		listener.Update("web").To("0.0.0.0/0").With(Access).As("admit"): false,
	} {
		if err := shown.Approve(Changes{change}); (err == nil) != approved {
			t.Errorf("%+v: %v", change.Key, err)
		}
	}
}
