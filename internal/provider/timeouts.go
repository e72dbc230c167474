package provider

import (
	"context"
	"fmt"
	"time"
)

// timeoutArguments is the timeouts block.
type timeoutArguments struct {
	Create, Read, Update, Delete string
}

// withTimeout applies a value of the timeouts block, whose syntax the schema has checked.
func withTimeout(ctx context.Context, operation, configured string, fallback time.Duration) (context.Context, context.CancelFunc) {
	limit, err := time.ParseDuration(configured)
	if err != nil {
		limit = fallback
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the %s timeout of %s ran out; timeouts.%[1]s raises it", operation, limit))
}
