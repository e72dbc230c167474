package converge

import (
	"context"
	"fmt"
	"testing"
)

func TestLoopGoesOnOnlyWhileItGetsFurther(t *testing.T) {
	const limit = 5 * MaxStalls
	lines := func(from, to int) (changes Changes) {
		for i := from; i < to; i++ {
			changes = append(changes, Change{What: fmt.Sprint("change ", i)})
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
		"two that undo another": {func(pass int) Changes { return lines(pass%2, pass%2+1) }, MaxStalls + 1},
	} {
		passes := 0
		err := Pace{Log: func(context.Context, string, ...map[string]any) {}}.Loop(t.Context(), func() (Pass, error) {
			if passes == limit {
				return Pass{}, nil
			}
			return Pass{Changes: tt.left(passes), Act: func(context.Context) error { passes++; return ErrLookAgain }}, nil
		}, func(context.Context) error { return nil })
		if passes != tt.want || (err == nil) != (tt.want == limit) {
			t.Errorf("%s: %d passes and %v, want %d", name, passes, err, tt.want)
		}
	}
}
