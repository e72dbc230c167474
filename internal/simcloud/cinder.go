package simcloud

import (
	"cmp"
	"encoding/json"
	"net/http"
)

const defaultVolumeType = "__DEFAULT__"

type cinder struct {
	volumeTypes table[*resource]
	volumes     table[*volume]
}

type volume struct {
	resource
	size                     int
	typeName, serverID       string
	deleting, goesWithServer bool
	hasSnapshot              bool
	metadata                 map[string]string
}

func (v *volume) view() object {
	view := object{
		"id": v.ID, "name": v.Name, "size": v.size, "volume_type": v.typeName, "bootable": "true",
		"status": "available", "attachments": []object{}, "metadata": object{},
	}
	if v.deleting {
		view["status"] = "deleting"
	}
	if v.metadata != nil {
		view["metadata"] = v.metadata
	}
	if v.serverID != "" {
		view["status"] = "in-use"
		view["attachments"] = []object{{"id": v.ID, "volume_id": v.ID, "server_id": v.serverID, "device": "/dev/vda"}}
	}
	return view
}

func (c *Cloud) serveCinder(mux *http.ServeMux) {
	for _, name := range []string{defaultVolumeType, "fast"} {
		c.volumeTypes.add(new(newResource(operatorProject, name, "", nil)))
	}
	s := c.newService(mux, "volume", novaError)
	s.handleVersions("", http.StatusMultipleChoices, object{"versions": []object{s.version("v3.0", "CURRENT", "/v3/")}})
	s.handle("GET /v3/{project}/types", http.StatusOK, func(r *request) (any, error) {
		found, next := page(c, r, c.volumeTypes.rows, everything)
		body := c.listing(r, "volume_type", nil, next) // Cinder names these links in the singular.
		delete(body, "volume_type")
		body["volume_types"] = mapped(found, func(t *resource) object { return object{"id": t.ID, "name": t.Name, "is_public": true} })
		return body, nil
	})
	s.handle("GET /v3/{project}/os-availability-zone", http.StatusOK, func(*request) (any, error) {
		return object{"availabilityZoneInfo": []object{{"zoneName": "nova", "zoneState": object{"available": true}}}}, nil
	})
	s.handle("GET /v3/{project}/volumes/detail", http.StatusOK, func(r *request) (any, error) {
		found, next := page(c, r, c.volumes.ownedBy(r.project), everything)
		return c.listing(r, "volumes", mapped(found, (*volume).view), next), nil
	})
	s.handle("GET /v3/{project}/volumes/{id}", http.StatusOK, func(r *request) (any, error) {
		v, err := c.findVolume(r)
		if err != nil {
			return nil, err
		}
		return object{"volume": v.view()}, nil
	})
	s.handle("DELETE /v3/{project}/volumes/{id}", http.StatusAccepted, c.deleteVolume)
	s.handle("POST /v3/{project}/volumes/{id}/metadata", http.StatusOK, c.mergeVolumeMetadata)
	s.handle("POST /v3/{project}/volumes", http.StatusAccepted, c.createVolume)
	s.handle("GET /v3/{project}/os-quota-sets/{id}", http.StatusOK, c.showCinderQuota)
}

func (c *Cloud) createVolume(r *request) (any, error) {
	var fields struct {
		Name     string
		Size     int
		Metadata map[string]string
	}
	err := unwrap(r.body, "volume", &fields, func(field string) error {
		return badRequest("Additional properties are not allowed ('%s' was unexpected)", field)
	})
	if err != nil {
		return nil, err
	}
	v := &volume{resource: newResource(r.project, fields.Name, "", nil), size: fields.Size, typeName: defaultVolumeType, metadata: fields.Metadata}
	c.volumes.add(v)
	return object{"volume": v.view()}, nil
}

func (c *Cloud) mergeVolumeMetadata(r *request) (any, error) {
	v, err := c.findVolume(r)
	if err != nil {
		return nil, err
	}
	in := struct{ Metadata map[string]string }{v.metadata}
	if json.Unmarshal(r.body, &in) != nil {
		return nil, badRequest("Malformed request body")
	}
	v.metadata = in.Metadata
	return object{"metadata": v.metadata}, nil
}

// SnapshotVolumes takes a snapshot of each volume of a server, which then cannot be deleted.
func (c *Cloud) SnapshotVolumes(serverID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range c.volumes.where(func(v *volume) bool { return v.serverID == serverID }) {
		v.hasSnapshot = true
	}
}

func (c *Cloud) findVolume(r *request) (*volume, error) {
	v, ok := c.volumes.get(r.id())
	if !ok || v.ProjectID != r.project {
		return nil, refuse(http.StatusNotFound, "Volume %s could not be found.", r.id())
	}
	return v, nil
}

func (c *Cloud) deleteVolume(r *request) (any, error) {
	v, err := c.findVolume(r)
	if err != nil {
		return nil, err
	}
	if v.serverID != "" || v.deleting || v.hasSnapshot {
		return nil, badRequest("Invalid volume: Volume status must be available or error and must not be attached.")
	}
	v.deleting = true
	c.after(transition, func() { c.volumes.remove(v.ID) })
	return nil, nil
}

// volumeType takes a name, an ID, or nothing for the default.
func (c *Cloud) volumeType(ref string) (*resource, bool) {
	ref = cmp.Or(ref, defaultVolumeType)
	return c.volumeTypes.first(func(t *resource) bool { return t.ID == ref || t.Name == ref })
}

// addVolume runs during the build, so a volume quota shows as a server in ERROR.
func (c *Cloud) addVolume(s *server, device blockDevice) error {
	owned := c.volumes.ownedBy(s.ProjectID)
	gigabytes := device.Size
	for _, v := range owned {
		gigabytes += v.size
	}
	if c.overQuota("volumes", len(owned)+1) {
		return refuse(http.StatusInternalServerError,
			"Build of instance %s aborted: VolumeLimitExceeded: Maximum number of volumes allowed (%d) exceeded for quota 'volumes'.", s.ID, c.quotas["volumes"])
	}
	if c.overQuota("gigabytes", gigabytes) {
		return refuse(http.StatusInternalServerError,
			"Build of instance %s aborted: VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed gigabytes quota.", s.ID)
	}
	t, _ := c.volumeType(device.VolumeType)
	v := &volume{resource: newResource(s.ProjectID, "", "", nil), size: device.Size, typeName: t.Name, serverID: s.ID, goesWithServer: device.DeleteOnTermination}
	s.volumes = append(s.volumes, v)
	c.volumes.add(v)
	return nil
}
