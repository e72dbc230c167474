package boot

import (
	"strings"
	"unicode"
)

// consolePrefix begins every line that boot.sh writes to the console.
const consolePrefix = "bay-boot: "

// UnsealStep is the first of boot.sh. It fails on every disk but a server's first.
const UnsealStep = "unseal"

// InitStep is the one, under every engine, that starts a cluster.
const InitStep = "init"

// Report is what a node's console says of its boot.
type Report struct {
	// Step is the last one begun; empty until the boot script starts.
	Step   string
	Done   bool
	Failed bool
	Cause  string
	// Log is the end of the failed step's output.
	Log []string
}

// ReadConsole picks the boot script's reports out of a console log.
func ReadConsole(console string) Report {
	var report Report
	for line := range strings.Lines(console) {
		// A login prompt may stand before the prefix, and a line without its end is still being written.
		_, message, found := strings.Cut(line, consolePrefix)
		if !found || !strings.HasSuffix(line, "\n") {
			continue
		}
		verb, text, _ := strings.Cut(printable(message), " ")
		switch verb {
		case "begin":
			report = Report{Step: text}
		case "log":
			report.Log = append(report.Log, text)
		case "failed":
			report.Failed = true
			report.Step, report.Cause, _ = strings.Cut(text, ": ")
		case "done":
			report = Report{Step: report.Step, Done: true}
		}
	}
	return report
}

// printable keeps a node from sending control codes to the user's terminal.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text))
}
