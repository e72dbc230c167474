package provider

import (
	"cmp"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func checkDuration(name, value string, shortest, longest time.Duration, problems *spec.Problems) {
	if err := label.Lasting(shortest, longest)(value); value != "" && err != nil {
		problems.Errorf(spec.Path{name}, "Invalid value", "%s: %s.", name, err)
	}
}

func durationOr(value, fallback string) time.Duration {
	d, _ := time.ParseDuration(cmp.Or(value, fallback)) // validation has refused a bad one
	return d
}
