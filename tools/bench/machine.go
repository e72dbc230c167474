package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// This file reads /proc. What cannot be read counts as nothing, as processes come and go.

const ticksPerSecond = 100

func procFile(path string) string {
	text, _ := os.ReadFile(filepath.Join("/proc", path))
	return string(text)
}

// procField returns the value of a line such as "VmHWM: 1024 kB".
func procField(path, name string) string {
	for line := range strings.Lines(procFile(path)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procMegabytes(path, name string) float64 {
	kibibytes, _ := strconv.ParseFloat(strings.TrimSuffix(procField(path, name), " kB"), 64)
	return kibibytes * 1024 / 1e6
}

func hardware() string {
	return fmt.Sprintf("%d cores of %s, %.0f GB", runtime.NumCPU(), procField("cpuinfo", "model name"), procMegabytes("meminfo", "MemTotal")/1000)
}

// busySeconds is the processor time that the whole machine has spent, less that of niced programs.
func busySeconds() float64 {
	var user, nice, system float64
	_, _ = fmt.Sscanf(procFile("stat"), "cpu %f %f %f", &user, &nice, &system)
	return (user + system) / ticksPerSecond
}

// awaitCalm lets the lab's agents finish with one measurement before the next begins.
func awaitCalm() {
	const window, calmCores, mostWindows = 2 * time.Second, 0.3, 30
	for range mostWindows {
		before := busySeconds()
		time.Sleep(window)
		if busySeconds()-before < calmCores*window.Seconds() {
			return
		}
	}
}

// sampleProviders records, by process, what each living child of Terraform's has used so far.
func sampleProviders(pid int, into map[string]usage) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		for child := range strings.FieldsSeq(procFile(strings.TrimPrefix(thread, "/proc"))) {
			// Until it has started its program, a child shows its parent's memory.
			if strings.HasPrefix(procField(child+"/status", "Name"), "terraform-prov") {
				seconds, _ := processSeconds(child)
				into[child] = usage{max(into[child].megabytes, procMegabytes(child+"/status", "VmHWM")), max(into[child].processor, seconds)}
			}
		}
	}
}
