package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/samber/lo"
)

func heading(format string, args ...any) { fmt.Printf("\n== "+format+"\n\n", args...) }

// table prints rows whose cells are parted by tabs.
func table(rows ...string) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, row)
	}
	w.Flush()
	fmt.Println()
}

// cell leaves out what was not measured.
func cell(value float64) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f", value)
}

func atMost(what string, got, goal float64)  { verdict(what, got, "at most", goal, got <= goal) }
func atLeast(what string, got, goal float64) { verdict(what, got, "at least", goal, got >= goal) }

func verdict(what string, got float64, bound string, goal float64, met bool) {
	word := "MISSED"
	if measured := got > 0 && !math.IsInf(got, 0); !measured {
		word = "UNSEEN"
	} else if met {
		word = "met"
	}
	fmt.Printf("%-6s  %s: %.4g (goal: %s %.4g)\n", word, what, got, bound, goal)
}

// middle is zero for what was not measured.
func middle(values []float64) float64 {
	return lo.NthOrEmpty(slices.Sorted(slices.Values(values)), len(values)/2)
}

func spread(values []float64) string {
	return fmt.Sprintf("%.2f (%.2f-%.2f)", middle(values), lo.Min(values), lo.Max(values))
}
