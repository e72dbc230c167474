package simcloud

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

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

// SetServerStatus puts a server in a state such as ERROR or PAUSED, as its host or its operator would.
func (c *Cloud) SetServerStatus(serverID, status string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.servers.get(serverID); ok {
		s.status = status
	}
}

// ResizeServer gives a server the flavor of that name.
func (c *Cloud) ResizeServer(serverID, flavorName string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.servers.get(serverID); ok {
		s.flavor, _ = c.flavors.first(func(f *flavor) bool { return f.Name == flavorName })
	}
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
	case action["forceDelete"] != nil:
		c.destroyServer(s)
		return nil, nil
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
			s.powerChanges++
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

// Active reports whether there is such a server, and it is ACTIVE.
func (c *Cloud) Active(serverID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.servers.get(serverID)
	return ok && s.status == "ACTIVE"
}

// BootID is another one each time that the server has been stopped and started.
func (c *Cloud) BootID(serverID string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.servers.get(serverID); ok {
		return serverID + "/" + strconv.Itoa(s.powerChanges)
	}
	return ""
}
