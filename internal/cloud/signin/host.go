package signin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// host is the machine that the configuration is read from. Tests give it directories of their own.
type host struct {
	getenv  func(string) string
	workDir string
	etcDir  string
}

// variable drops the carriage return that an openrc file saved on Windows leaves on every value.
func (h host) variable(name string) setting {
	return setting{strings.TrimSuffix(h.getenv(name), "\r"), name, fromEnv}
}

func (h host) home() string {
	return cmp.Or(h.getenv("HOME"), h.getenv("USERPROFILE"))
}

func (h host) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok && h.home() != "" {
		return filepath.Join(h.home(), rest)
	}
	return path
}

// searchPath is openstacksdk's CONFIG_SEARCH_PATH.
func (h host) searchPath() []string {
	dirs := []string{h.workDir}
	add := func(base string, below ...string) {
		dir := filepath.Join(base, filepath.Join(below...), "openstack")
		if base != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	add(h.getenv("XDG_CONFIG_HOME"))
	if runtime.GOOS == "darwin" {
		add(h.home(), "Library", "Application Support")
	}
	add(h.getenv("LOCALAPPDATA"), "OpenStack")
	add(h.home(), ".config")
	for _, dir := range filepath.SplitList(cmp.Or(h.getenv("XDG_CONFIG_DIRS"), filepath.Join(h.etcDir, "xdg"))) {
		add(dir)
	}
	if runtime.GOOS == "darwin" {
		add("/Library/Application Support")
	}
	add(h.getenv("PROGRAMDATA"), "OpenStack")
	add(h.etcDir)
	return dirs
}

// file is the outcome of a search. Its path is empty if nothing was found.
type file struct {
	path    string
	entries map[string]node
	// skipped tells of files that the user may have meant. The client passes over them in silence.
	skipped []string
}

// find reads one section of the first file with the given stem, trying the one that a variable names before the search path.
func (h host) find(stem, section string, override setting) (file, error) {
	var paths []string
	if override.isSet() {
		paths = append(paths, h.expandHome(override.value))
	}
	for _, dir := range h.searchPath() {
		for _, ext := range []string{".yaml", ".yml", ".json"} {
			paths = append(paths, filepath.Join(dir, stem+ext))
		}
	}

	var f file
	for i, path := range paths {
		data, err := os.ReadFile(path)
		switch {
		case err == nil:
			f.path = path
			f.entries, err = readSection(path, data, section)
			return f, err
		case errors.Is(err, fs.ErrPermission):
			f.skipped = append(f.skipped, path+" may not be read")
		case i > 0 || !override.isSet():
			// Most of the search path does not exist.
		case errors.Is(err, fs.ErrNotExist):
			f.skipped = append(f.skipped, override.String()+" does not exist")
		default:
			return f, fmt.Errorf("%s must name a file: %w", override.origin, err)
		}
	}
	return f, nil
}
