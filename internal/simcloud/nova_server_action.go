package simcloud

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var metadataKey = regexp.MustCompile(`^[a-zA-Z0-9-_:. ]{1,255}$`)

// WriteConsole appends text to a server's console log, if the server still exists.
func (c *Cloud) WriteConsole(serverID, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.servers.get(serverID); ok {
		s.console += text
	}
}

// StopServer powers a server off at once, as a shutdown from within does.
func (c *Cloud) StopServer(serverID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.servers.get(serverID); ok {
		s.status = statusShutoff
	}
}

// ClearServerTags removes a server's tags, as a tool that replaces them does.
func (c *Cloud) ClearServerTags(serverID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.servers.get(serverID); ok {
		s.Tags = []string{}
	}
}

func addServerTag(r *request, s *server) (any, error) {
	if tag := r.PathValue("tag"); !slices.Contains(s.Tags, tag) {
		s.Tags = append(s.Tags, tag)
	}
	return nil, nil
}

func (c *Cloud) serverAction(r *request, s *server) (any, error) {
	var action map[string]json.RawMessage
	if err := json.Unmarshal(r.body, &action); err != nil {
		return nil, badRequest("Malformed request body")
	}
	switch {
	case action["os-start"] != nil:
		return nil, c.power(s, "start", "powering-on", statusShutoff, statusActive)
	case action["os-stop"] != nil:
		return nil, c.power(s, "stop", "powering-off", statusActive, statusShutoff)
	case action["os-getConsoleOutput"] != nil:
		r.status = http.StatusOK
		return c.consoleOutput(r, s)
	}
	return nil, refuse(http.StatusNotImplemented, "The simulated cloud does not serve this server action.")
}

// checkState refuses an action while another runs, or if the status does not allow it.
func (s *server) checkState(action string, allowed bool) error {
	if !allowed {
		return refuse(http.StatusConflict, "Cannot '%s' instance %s while it is in vm_state %s", action, s.ID, vmStates[s.status])
	}
	if s.task != "" {
		return refuse(http.StatusConflict, "Cannot '%s' instance %s while it is in task_state %s", action, s.ID, s.task)
	}
	return nil
}

func (c *Cloud) power(s *server, action, task, from, to string) error {
	if err := s.checkState(action, s.status == from); err != nil {
		return err
	}
	s.task = task
	c.after(transition, func() {
		if s.task == task {
			s.status, s.task = to, ""
		}
	})
	return nil
}

func (c *Cloud) consoleOutput(r *request, s *server) (any, error) {
	var in struct {
		Length json.Number `json:"length"`
	}
	if err := unwrap(r.body, "os-getConsoleOutput", &in, unexpectedProperty); err != nil {
		return nil, err
	}
	if !s.placed() {
		return nil, refuse(http.StatusConflict, "Instance %s is not ready", s.ID)
	}
	if c.cfg.NoConsole {
		return nil, refuse(http.StatusNotImplemented, "The requested functionality is not supported.")
	}
	lines := strings.Split(s.console, "\n")
	if n, err := strconv.Atoi(in.Length.String()); err == nil && n >= 0 {
		lines = lines[max(0, len(lines)-n):]
	}
	return object{"output": strings.Join(lines, "\n")}, nil
}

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

// Active reports whether there is such a server, and it is ACTIVE.
func (c *Cloud) Active(serverID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.servers.get(serverID)
	return ok && s.status == "ACTIVE"
}
