package boot

import (
	"strings"
	"testing"
	"unicode"
)

func FuzzConsoleSendsNoControlCodeOn(f *testing.F) {
	f.Add("login: bay-boot: begin join\r\nbay-boot: log \x1b[2J\nbay-boot: failed join: no\nbay-boot: done")
	f.Fuzz(func(t *testing.T, console string) {
		report := ReadConsole(console)
		if strings.ContainsFunc(report.Step+report.Cause+strings.Join(report.Log, ""), unicode.IsControl) {
			t.Fatalf("the report is %#v", report)
		}
		if report.Done && (!strings.Contains(console, consolePrefix) || !strings.Contains(console, "done")) {
			t.Fatal("the boot passes for done")
		}
	})
}
