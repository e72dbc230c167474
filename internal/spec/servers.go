package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// Nova's policies for a server group.
const (
	SoftAntiAffinity = "soft-anti-affinity"
	AntiAffinity     = "anti-affinity"
)

const (
	// Nova allows 128 items by default, and a master's import metadata may take 100. Of its 50 tags, one is the provider's.
	maxMetadataItems, maxTags = 20, 49
	maxMetadataBytes          = 255
)

var (
	checkMetadataKey = label.Matches(`[\w:. -]{1,255}`, "up to 255 letters, digits, spaces and any of _ - : .")
	checkTag         = label.Matches(`[^/,\pC]{1,60}`, "up to 60 characters without a slash or a comma")
)

// WorkerPolicy returns that of a group of workers' server group, or nothing if they have none.
func (s Settings) WorkerPolicy(group string) string {
	policy := cmp.Or(s.LabelsOf(group)[WorkerGroupPolicy], s.ProfilePolicy(group))
	if policy == label.None || s.BareMetal || group == MasterGroup {
		return ""
	}
	return policy
}

// ProfilePolicy is WorkerPolicy without a label.
func (s Settings) ProfilePolicy(group string) string {
	if s.Production() && !s.BareMetal && group != MasterGroup {
		return SoftAntiAffinity
	}
	return ""
}

// serverNotes checks a server's metadata and tags.
func (v *validator) serverNotes(in Path, metadata map[string]string, tags []string) {
	at := in.At("server_metadata")
	v.atMost(at, len(metadata), maxMetadataItems, "items")
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if err := checkMetadataKey(key); err != nil {
			v.Errorf(at, "Invalid value", "A key of %s: %s.", at, err)
		} else if strings.HasPrefix(strings.ToLower(key), "bay_") {
			v.Errorf(at, "Reserved key", "Keys that begin with bay_ are the provider's. Rename %s.", key)
		}
		v.atMost(at.At(key), utf8.RuneCountInString(metadata[key]), maxMetadataBytes, "characters")
	}
	at = in.At("server_tags")
	v.atMost(at, len(nameSet(tags)), maxTags, "items")
	for _, tag := range nameSet(tags) {
		// Dots alone would be read as a part of the tag's URL.
		if v.check(at, tag, checkTag); strings.HasPrefix(tag, "bay-id=") || strings.Trim(tag, ".") == "" {
			v.Errorf(at, "Reserved tag", "A server cannot be given the tag %q. Choose another.", tag)
		}
	}
}
