package simcloud

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"unicode/utf8"
)

var metadataKey = regexp.MustCompile(`^[a-zA-Z0-9-_:. ]{1,255}$`)

func (c *Cloud) addMetadata(s *server, items map[string]string) error {
	for key, value := range items {
		if !metadataKey.MatchString(key) {
			return invalidField("metadata", key, "does not match any of the regexes: '"+metadataKey.String()+"'")
		}
		if utf8.RuneCountInString(value) > maxTextLength {
			return invalidField(key, value, "is too long")
		}
	}
	merged := maps.Clone(s.metadata)
	maps.Copy(merged, items)
	if c.overQuota("metadata_items", len(merged)) {
		return refuse(http.StatusForbidden, "Maximum number of metadata items exceeds %d", c.quotas["metadata_items"])
	}
	s.metadata = merged
	return nil
}

// updateMetadata adds the items under one key of the body, and returns them.
func (c *Cloud) updateMetadata(r *request, s *server, key string) (map[string]string, error) {
	var items map[string]string
	if err := unwrap(r.body, key, &items, unexpectedProperty); err != nil {
		return nil, err
	}
	if err := s.checkState("update metadata", s.placed()); err != nil {
		return nil, err
	}
	return items, c.addMetadata(s, items)
}

func (c *Cloud) mergeMetadata(r *request, s *server) (any, error) {
	_, err := c.updateMetadata(r, s, "metadata")
	return object{"metadata": s.metadata}, err
}

func (c *Cloud) setMetadataKey(r *request, s *server) (any, error) {
	items, err := c.updateMetadata(r, s, "meta")
	return object{"meta": items}, err
}

func deleteMetadataKey(r *request, s *server) (any, error) {
	key := r.PathValue("key")
	if _, ok := s.metadata[key]; !ok {
		return nil, refuse(http.StatusNotFound, "Metadata item was not found")
	}
	if err := s.checkState("delete metadata", s.placed()); err != nil {
		return nil, err
	}
	delete(s.metadata, key)
	return nil, nil
}

func addServerTag(r *request, s *server) (any, error) {
	if tag := r.PathValue("tag"); !slices.Contains(s.Tags, tag) {
		s.Tags = append(s.Tags, tag)
	}
	return nil, nil
}

func deleteServerTag(r *request, s *server) (any, error) {
	i := slices.Index(s.Tags, r.PathValue("tag"))
	if i < 0 {
		return nil, refuse(http.StatusNotFound, "Instance %s has no tag '%s'", s.ID, r.PathValue("tag"))
	}
	s.Tags = slices.Delete(slices.Clone(s.Tags), i, i+1)
	return nil, nil
}

// ClearServerTags removes a server's tags, as a tool that replaces them does.
func (c *Cloud) ClearServerTags(serverID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.servers.get(serverID); ok {
		s.Tags = []string{}
	}
}
