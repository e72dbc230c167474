package simcloud

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"
)

const (
	statusBuild       = "BUILD"
	statusShutoff     = "SHUTOFF"
	statusSoftDeleted = "SOFT_DELETED"

	taskDeleting = "deleting"
)

// vmStates are Nova's own words for the statuses.
var vmStates = map[string]string{statusBuild: "building", statusActive: "active", statusShutoff: "stopped", statusError: "error", statusSoftDeleted: "soft-delete"}

// Server is a copy of what the cloud knows about a server, including what the
// API hides from a member.
type Server struct {
	ID, Name, Status, Zone string
	// ImageID is set for a server on a boot volume too, although the API shows none.
	ImageID, FlavorID, KeyName string
	// Address is the first address of its first port, and FloatingIP the one in front of that, if any.
	Address, FloatingIP string
	// GroupID is its server group, if it has one.
	GroupID string
	// VolumeSize, in GiB, and VolumeType describe its boot volume, if it has one.
	VolumeSize int
	VolumeType string
	// DataVolumes has the size of each other volume, by its tag.
	DataVolumes map[string]int
	ConfigDrive bool
	// UserData is decoded from base64.
	UserData []byte
	Metadata map[string]string
	Tags     []string
}

type server struct {
	resource
	powerChanges           int
	status, task, fault    string
	zone, imageID, keyName string
	userID, console        string
	configDrive            bool
	created                time.Time
	userData               []byte
	metadata               map[string]string
	flavor                 *flavor
	group                  *serverGroup
	// ports are those it was asked to boot on. They are bound as the build ends.
	ports []*port
	// devices are the volumes that it was asked for, boot the one to boot from, and volumes those made.
	devices []blockDevice
	boot    *blockDevice
	volumes []*volume
}

// placed reports whether the server has a host.
func (s *server) placed() bool { return s.status == statusActive || s.status == statusShutoff }

func (c *Cloud) serveServers(s *service) {
	s.handle("GET /v2.1/servers", http.StatusOK, func(r *request) (any, error) {
		return c.listServers(r, func(s *server) object { return object{"id": s.ID, "name": s.Name} })
	})
	s.handle("GET /v2.1/servers/detail", http.StatusOK, func(r *request) (any, error) {
		return c.listServers(r, func(s *server) object {
			view := c.serverView(r, s)
			delete(view, "fault") // as Nova may, at least for a server that found no host
			return view
		})
	})
	s.handle("POST /v2.1/servers", http.StatusAccepted, c.createServer)
	s.handle("GET /v2.1/servers/{id}", http.StatusOK, c.withServer(func(r *request, s *server) (any, error) {
		return object{"server": c.serverView(r, s)}, nil
	}))
	s.handle("DELETE /v2.1/servers/{id}", http.StatusNoContent, c.withServer(c.deleteServer))
	s.handle("POST /v2.1/servers/{id}/action", http.StatusAccepted, c.withServer(c.serverAction))
	s.handle("POST /v2.1/servers/{id}/os-interface", http.StatusOK, c.withServer(c.attachInterface))
	s.handle("DELETE /v2.1/servers/{id}/os-interface/{port}", http.StatusAccepted, c.withServer(c.detachInterface))
	s.handle("GET /v2.1/servers/{id}/metadata", http.StatusOK, c.withServer(func(_ *request, s *server) (any, error) {
		return object{"metadata": s.metadata}, nil
	}))
	s.handle("POST /v2.1/servers/{id}/metadata", http.StatusOK, c.withServer(c.mergeMetadata))
	s.handle("PUT /v2.1/servers/{id}/tags/{tag}", http.StatusCreated, c.withServer(addServerTag))
	s.handle("DELETE /v2.1/servers/{id}/tags/{tag}", http.StatusNoContent, c.withServer(deleteServerTag))
	s.handle("PUT /v2.1/servers/{id}/metadata/{key}", http.StatusOK, c.withServer(c.setMetadataKey))
	s.handle("DELETE /v2.1/servers/{id}/metadata/{key}", http.StatusNoContent, c.withServer(deleteMetadataKey))
}

func (c *Cloud) withServer(h func(*request, *server) (any, error)) handler {
	return func(r *request) (any, error) {
		s, ok := c.servers.get(r.id())
		if !ok || s.ProjectID != r.project {
			return nil, refuse(http.StatusNotFound, "Instance %s could not be found.", r.id())
		}
		return h(r, s)
	}
}

// Servers returns the servers of every project, by name.
func (c *Cloud) Servers() []Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	servers := mapped(c.servers.rows, c.export)
	slices.SortStableFunc(servers, func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	return servers
}

func (c *Cloud) export(s *server) Server {
	out := Server{
		ID: s.ID, Name: s.Name, Status: s.status, Zone: s.zone,
		ImageID: s.imageID, FlavorID: s.flavor.ID, KeyName: s.keyName, ConfigDrive: s.configDrive,
		UserData: slices.Clone(s.userData), Metadata: maps.Clone(s.metadata), Tags: slices.Clone(s.Tags),
	}
	if len(s.ports) > 0 {
		out.Address = s.ports[0].FixedIPs[0].Address.String()
		if ips := c.floatingIPsOf(s.ports[0]); len(ips) > 0 {
			out.FloatingIP = ips[0].Address.String()
		}
	}
	if s.group != nil {
		out.GroupID = s.group.ID
	}
	if s.boot != nil {
		out.VolumeSize, out.VolumeType = s.boot.Size, s.boot.VolumeType
	}
	out.DataVolumes = map[string]int{}
	for _, device := range s.devices {
		if device.BootIndex != 0 {
			out.DataVolumes[device.Tag] = device.Size
		}
	}
	return out
}

// listServers drops the filters that it does not know without a word, as Nova does.
func (c *Cloud) listServers(r *request, view func(*server) object) (any, error) {
	query := r.URL.Query()
	name, err := regexp.Compile(query.Get("name"))
	if err != nil {
		return nil, badRequest("Invalid input for query parameters name. Value: %[1]s. '%[1]s' is not a 'regex'", query.Get("name"))
	}
	found, next := page(c, r, c.servers.ownedBy(r.project), func(s *server) bool {
		return name.MatchString(s.Name) && (s.status != statusSoftDeleted || query.Has("changes-since")) &&
			(!query.Has("status") || query.Get("status") == s.status) &&
			(r.microversion < novaTagFilters || matchesTags(query, s.Tags))
	})
	return c.listing(r, "servers", mapped(found, view), next), nil
}

func (c *Cloud) serverView(r *request, s *server) object {
	view := object{
		"id": s.ID, "name": s.Name, "status": s.status, "tenant_id": s.ProjectID, "user_id": s.userID,
		"created": s.created, "updated": s.created, "metadata": s.metadata, "key_name": nullable(s.keyName),
		"image": object{"id": s.imageID}, "flavor": object{"id": s.flavor.ID},
		"addresses": c.serverAddresses(s), "config_drive": "",

		"OS-EXT-AZ:availability_zone": s.zone,
		"OS-EXT-STS:vm_state":         vmStates[s.status],
		"OS-EXT-STS:task_state":       nullable(s.task),
		"OS-EXT-STS:power_state":      map[string]int{statusActive: 1, statusShutoff: 4}[s.status],
	}
	if view["hostId"] = ""; s.placed() {
		view["hostId"] = fmt.Sprintf("%x", sha256.Sum224([]byte(s.ProjectID+s.zone))) // a zone is one host
	}
	if s.configDrive {
		view["config_drive"] = "True"
	}
	if s.boot != nil {
		view["image"] = ""
	}
	view["os-extended-volumes:volumes_attached"] = mapped(s.volumes, func(v *volume) object {
		return object{"id": v.ID, "delete_on_termination": v.goesWithServer}
	})
	if s.status == statusError {
		view["fault"] = object{"code": http.StatusInternalServerError, "message": s.fault, "created": s.created}
	}
	if r.microversion >= novaDescription {
		view["description"] = nullable(s.Description)
	}
	if r.microversion >= novaTagFilters {
		view["tags"] = s.Tags
	}
	if f := s.flavor; r.microversion >= novaInlineFlavor { // From here on the flavor's ID is not shown.
		view["flavor"] = object{"original_name": f.Name, "vcpus": f.VCPUs, "ram": f.RAM, "disk": f.Disk, "ephemeral": 0, "swap": 0}
	}
	return view
}

func (c *Cloud) boundPorts(s *server) []*port {
	return c.ports.where(func(p *port) bool { return p.DeviceID == s.ID })
}

func (c *Cloud) serverAddresses(s *server) map[string][]object {
	addresses := map[string][]object{}
	for _, p := range c.boundPorts(s) {
		add := func(address any, kind string) {
			addresses[p.network.Name] = append(addresses[p.network.Name],
				object{"version": 4, "addr": address, "OS-EXT-IPS:type": kind, "OS-EXT-IPS-MAC:mac_addr": p.MAC})
		}
		for _, ip := range p.FixedIPs {
			add(ip.Address, "fixed")
		}
		for _, ip := range c.floatingIPsOf(p) {
			add(ip.Address, "floating")
		}
	}
	return addresses
}

func (c *Cloud) deleteServer(_ *request, s *server) (any, error) {
	if c.cfg.SoftDelete && (s.placed() || s.status == statusSoftDeleted) {
		s.status = statusSoftDeleted
	} else {
		c.destroyServer(s)
	}
	return nil, nil
}

// destroyServer leaves the server's status as it is until the server is gone.
func (c *Cloud) destroyServer(s *server) {
	if s.task == taskDeleting {
		return
	}
	s.task = taskDeleting
	c.after(transition, func() {
		for _, p := range c.boundPorts(s) {
			p.bind("", "", statusDown)
		}
		for _, v := range s.volumes {
			if v.serverID = ""; v.goesWithServer && !v.hasSnapshot {
				c.volumes.remove(v.ID)
			}
		}
		c.servers.remove(s.ID)
	})
}
