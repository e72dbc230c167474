package reconcile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxStalls is how often in a row the loop may get no further.
const MaxStalls = 8

// ErrLookAgain ends a pass that has learnt something which changes the plan.
var ErrLookAgain = errors.New("the plan is out of date")

// Loop applies and observes until the plan is empty.
type Loop[E any] struct {
	Pace
	OnFailure OnFailure
	// Plan is told how the last pass has ended, and returns the steps of the next with their environment.
	Plan    func(last error) (Steps[E], E, error)
	Observe func(context.Context) error
}

// Run starts from an observation that has been made already. It outlasts any number of transient
// errors, as long as it gets further: as long as it is rid of a change, and has not met before what is left.
func (l Loop[E]) Run(ctx context.Context) error {
	var failure error
	var last Changes
	met, stalls := map[[sha256.Size]byte]bool{}, 0
	for {
		steps, env, err := l.Plan(failure)
		if err != nil || len(steps) == 0 {
			return err
		}
		left := steps.Changes()
		encoded, _ := json.Marshal(left.Keys()) // plain data cannot fail
		sum := sha256.Sum256(encoded)
		if stalls++; !met[sum] && (len(met) == 0 || len(last.Beyond(left.Keys())) > 0) {
			stalls = 0
		}
		met[sum], last = true, left
		if stalls == MaxStalls {
			return cmp.Or(failure, fmt.Errorf("the cloud accepts these changes and does not keep them: %s. Look for another tool that undoes them, and apply again", strings.Join(left.Lines(), "; ")))
		}
		if failure = steps.Apply(ctx, l.Pace, env, l.OnFailure); failure != nil {
			if ctx.Err() != nil || !Transient(failure) {
				return failure
			}
			if err := l.BackOff(ctx, stalls+1, failure); err != nil {
				return err
			}
		}
		if err := l.Retry(ctx, l.Observe); err != nil {
			return err
		}
	}
}

// ambiguous is the error of a call that may or may not have taken effect.
type ambiguous interface {
	error
	Ambiguous() bool
}

// Transient reports whether another pass may get past every one of the errors.
func Transient(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !Transient(err) })
	}
	call, ok := errors.AsType[ambiguous](err)
	return (ok && call.Ambiguous()) || errors.Is(err, ErrLookAgain)
}
