package cloud

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// The states of a server that the provider acts on.
const (
	ServerActive   = "ACTIVE"
	ServerBuilding = "BUILD"
	ServerStopped  = "SHUTOFF"
	ServerFailed   = "ERROR"
)

const (
	ownerTagKey = "bay_mark"
	softDeleted = "SOFT_DELETED"
	// consoleLines is enough for a failed step's report and all that cloud-init prints after it.
	consoleLines = 500
)

// Server is a Nova server.
type Server struct {
	Named
	Tags     []string          `json:"tags,omitempty"`
	Status   string            `json:"status"`
	Task     string            `json:"OS-EXT-STS:task_state,omitempty"`
	Metadata map[string]string `json:"metadata"`
	Zone     string            `json:"OS-EXT-AZ:availability_zone,omitempty"`
	// HostID is a hash that is the same for a project's servers on one host.
	HostID string `json:"hostId,omitempty"`
	Flavor struct {
		Size
		Name string `json:"original_name,omitempty"`
	} `json:"flavor,omitzero"`
	Volumes []AttachedVolume `json:"os-extended-volumes:volumes_attached,omitempty"`
	Fault   struct {
		Message string `json:"message"`
	} `json:"fault,omitzero"`
}

// AttachedVolume is a volume of a server.
type AttachedVolume struct {
	ID             string `json:"id"`
	GoesWithServer bool   `json:"delete_on_termination,omitempty"`
}

// Ownership implements Owned.
func (s Server) Ownership() OwnerTag { return ParseOwnerTag(s.Metadata[ownerTagKey]) }

// SetOwnerTag changes the ownership tag in memory.
func (s *Server) SetOwnerTag(ownerTag OwnerTag) {
	metadata := map[string]string{}
	maps.Copy(metadata, s.Metadata)
	metadata[ownerTagKey] = ownerTag.String()
	s.Metadata = metadata
}

// Deleting reports whether Nova has been told to delete the server.
func (s Server) Deleting() bool { return s.Task == "deleting" || s.Task == "soft-deleting" }

// NewServer describes a server to boot. Empty fields are left to Nova.
type NewServer struct {
	OwnerTag          OwnerTag
	Name              string
	ImageID, FlavorID string
	PortID            string
	// MorePortIDs become its further interfaces.
	MorePortIDs []string
	Zone        string
	KeyName     string
	GroupID     string
	// Volumes are deleted with it.
	Volumes  []NewVolume
	Metadata map[string]string
	Tags     []string
	UserData []byte
}

// NewVolume is made with a server, which finds it by its tag. The one without a tag is made from the image, and booted from.
type NewVolume struct {
	Tag     string
	SizeGiB int
	Type    string
}

// ListServers lists the servers that have an owner's tag.
func (c *Client) ListServers(ctx context.Context, owner Owner) ([]Server, error) {
	return list[Server](ctx, c.nova, "servers/detail", "servers", url.Values{"tags": {owner.Tag()}})
}

// ServersIn returns the IDs of an owner's servers that have a status. It is far cheaper
// than ListServers, for which Nova asks Neutron about every port.
func (c *Client) ServersIn(ctx context.Context, owner Owner, status string) (map[string]bool, error) {
	servers, err := listWhere[Named](ctx, c, Servers, url.Values{"tags": {owner.Tag()}, "status": {status}})
	return lo.SliceToMap(servers, func(s Named) (string, bool) { return s.ID, true }), err
}

// GetServer returns a server, or the zero one if it is gone.
func (c *Client) GetServer(ctx context.Context, id string) (Server, error) {
	server, err := getIn[Server](ctx, c, Servers, id)
	if server.Status == "DELETED" || server.Status == softDeleted {
		return Server{}, nil
	}
	return server, ignoreNotFound(err)
}

// CreateServer starts to build a server.
func (c *Client) CreateServer(ctx context.Context, s NewServer) (Server, error) {
	metadata := map[string]string{ownerTagKey: s.OwnerTag.String()}
	maps.Copy(metadata, s.Metadata)
	networks := []object{{"port": s.PortID}}
	for _, id := range s.MorePortIDs {
		networks = append(networks, object{"port": id})
	}
	fields := object{
		"name": s.Name, "flavorRef": s.FlavorID, "networks": networks,
		"tags": append([]string{s.OwnerTag.Tag()}, s.Tags...), "metadata": metadata,
		"config_drive": true, "user_data": base64.StdEncoding.EncodeToString(s.UserData),
	}
	setUnlessEmpty(fields, "availability_zone", s.Zone)
	setUnlessEmpty(fields, "key_name", s.KeyName)

	nova := c.nova
	if slices.ContainsFunc(s.Volumes, func(v NewVolume) bool { return v.Type != "" }) {
		nova = nova.at(VolumeTypeVersion)
	}
	s.addDisks(fields)
	body := object{"server": fields}
	if s.GroupID != "" {
		body["os:scheduler_hints"] = object{"group": s.GroupID}
	}
	made, err := fetch[Server](ctx, nova, request{doing: "creating server " + s.Name, method: http.MethodPost, path: "servers", body: body}, "server")
	return Server{Named: Named{ID: made.ID, Name: s.Name}, Status: ServerBuilding, Metadata: metadata, Zone: s.Zone}, err
}

func (s NewServer) addDisks(fields object) {
	root := object{"boot_index": 0, "source_type": "image", "uuid": s.ImageID, "destination_type": "local", "delete_on_termination": true}
	disks := []object{root}
	fields["imageRef"] = s.ImageID
	for _, volume := range s.Volumes {
		disk := root
		if volume.Tag == "" {
			delete(fields, "imageRef")
		} else {
			disk = object{"boot_index": -1, "source_type": "blank", "tag": volume.Tag, "delete_on_termination": true}
			disks = append(disks, disk)
		}
		disk["destination_type"], disk["volume_size"] = "volume", volume.SizeGiB
		setUnlessEmpty(disk, "volume_type", volume.Type)
	}
	if len(s.Volumes) > 0 {
		fields["block_device_mapping_v2"] = disks
	}
}

// StartServer powers a stopped server on.
func (c *Client) StartServer(ctx context.Context, s Server) error {
	return c.nova.send(ctx, s.action("starting server "+s.Name, object{"os-start": nil}), nil)
}

// StopServer tells a server's system to shut down.
func (c *Client) StopServer(ctx context.Context, s Server) error {
	return c.nova.send(ctx, s.action("stopping server "+s.Name, object{"os-stop": nil}), nil)
}

// Console returns the end of a server's console log.
func (c *Client) Console(ctx context.Context, s Server) (string, error) {
	r := s.action("reading the console of "+s.Name, object{"os-getConsoleOutput": object{"length": consoleLines}})
	r.repeatable = true
	return fetch[string](ctx, c.nova, r, "output")
}

// SetMetadata adds or overwrites items of a server's metadata, and leaves the rest.
func (c *Client) SetMetadata(ctx context.Context, s Server, items map[string]string) error {
	if len(items) == 0 {
		return nil // A nil map would be sent as null, which Nova refuses.
	}
	return c.nova.send(ctx, request{
		doing: "setting the metadata of " + s.Name, method: http.MethodPost, repeatable: true,
		path: "servers/" + s.ID + "/metadata", body: object{"metadata": items},
	}, nil)
}

// DeleteMetadata removes one item of a server's metadata.
func (c *Client) DeleteMetadata(ctx context.Context, s Server, key string) error {
	return c.nova.remove(ctx, "deleting "+key+" from the metadata of "+s.Name, "servers/"+s.ID+"/metadata/"+url.PathEscape(key))
}

// AddServerTag leaves the server's other tags as they are.
func (c *Client) AddServerTag(ctx context.Context, s Server, tag string) error {
	return c.nova.send(ctx, request{doing: "tagging " + s.Name, method: http.MethodPut, path: "servers/" + s.ID + "/tags/" + url.PathEscape(tag)}, nil)
}

// DeleteServerTag likewise.
func (c *Client) DeleteServerTag(ctx context.Context, s Server, tag string) error {
	return c.nova.remove(ctx, "deleting a tag of "+s.Name, "servers/"+s.ID+"/tags/"+url.PathEscape(tag))
}

// DeleteServer starts to delete a server. Its port stays.
func (c *Client) DeleteServer(ctx context.Context, s Server) error {
	return c.nova.remove(ctx, "deleting server "+s.Name, "servers/"+s.ID)
}

// SoftDeletedServers lists an owner's servers that Nova has only powered off and hidden, as it does
// where the operator has set reclaim_instance_interval. They keep their ports and volumes.
func (c *Client) SoftDeletedServers(ctx context.Context, owner Owner) ([]Server, error) {
	// Only a list of changes shows them to a member.
	query := url.Values{"tags": {owner.Tag()}, "status": {softDeleted}, "changes-since": {"2000-01-01T00:00:00Z"}}
	found, err := list[Server](ctx, c.nova, "servers/detail", "servers", query)
	return slices.DeleteFunc(found, func(s Server) bool { return s.Status != softDeleted || s.Ownership().Owner != owner }), err
}

// ForceDeleteServer starts to delete a server for good.
func (c *Client) ForceDeleteServer(ctx context.Context, s Server) error {
	r := s.action("deleting server "+s.Name+" for good", object{"forceDelete": nil})
	r.repeatable = true
	return ignoreNotFound(c.nova.send(ctx, r, nil))
}

func (s Server) action(doing string, body object) request {
	return request{doing: doing, method: http.MethodPost, path: "servers/" + s.ID + "/action", body: body}
}

func setUnlessEmpty(fields object, name, value string) {
	if value != "" {
		fields[name] = value
	}
}

// Zones lists Nova's availability zones. A zone's name is its ID.
func (c *Client) Zones(ctx context.Context) ([]Named, error) { return listZones(ctx, c.nova) }

func listZones(ctx context.Context, of service) ([]Named, error) {
	found, err := list[struct{ ZoneName string }](ctx, of, "os-availability-zone", "availabilityZoneInfo", nil)
	return lo.Map(found, func(zone struct{ ZoneName string }, _ int) Named {
		return Named{ID: zone.ZoneName, Name: zone.ZoneName}
	}), err
}

// PublicKey returns the key of one of the signed-in user's keypairs.
func (c *Client) PublicKey(ctx context.Context, name string) (string, error) {
	type keypair struct {
		PublicKey string `json:"public_key"`
	}
	found, err := get[keypair](ctx, c.nova, "reading keypair "+name, "os-keypairs/"+url.PathEscape(name), "keypair")
	if HasStatus(err, http.StatusNotFound) {
		return "", &LookupError{Kind: "keypair of the signed-in user", Reference: name}
	}
	return strings.TrimSpace(found.PublicKey), err
}
