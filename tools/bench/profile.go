package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// labProgram finds in a command line what a process is part of.
var labProgram = regexp.MustCompile(`neutron|nova|octavia|keystone|placement|glance|heat|mariadb|rabbit`)

// profile has processor seconds by program.
type profile map[string]float64

// takeProfile counts from the start of each process. Terraform, with its providers, counts once it has ended.
func takeProfile() profile {
	p := profile{}
	_, p["terraform"] = processSeconds("self")
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if _, err := strconv.Atoi(process.Name()); err != nil {
			continue
		}
		if program := labProgram.FindString(procFile(process.Name() + "/cmdline")); program != "" {
			own, children := processSeconds(process.Name())
			p[program] += own + children
		}
	}
	return p
}

func processSeconds(pid string) (own, endedChildren float64) {
	// After the name come the state and ten fields, and then the four times; see proc_pid_stat(5).
	const firstTime = 11
	stat := procFile(pid + "/stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	var ticks [4]float64
	for i := range min(len(ticks), len(fields)-firstTime) {
		ticks[i], _ = strconv.ParseFloat(fields[firstTime+i], 64)
	}
	return (ticks[0] + ticks[1]) / ticksPerSecond, (ticks[2] + ticks[3]) / ticksPerSecond
}

func (p profile) since(before profile) profile {
	for program := range p {
		p[program] -= before[program]
	}
	return p
}

// String names the programs that took a twentieth of the time or more, and Terraform.
func (p profile) String() string {
	var total float64
	for _, seconds := range p {
		total += seconds
	}
	var words []string
	for _, program := range slices.SortedFunc(maps.Keys(p), func(a, b string) int { return cmp.Compare(p[b], p[a]) }) {
		if p[program] > 0 && (p[program] >= total/20 || program == "terraform") {
			words = append(words, fmt.Sprintf("%s %.1f", program, p[program]))
		}
	}
	return strings.Join(words, ", ")
}
