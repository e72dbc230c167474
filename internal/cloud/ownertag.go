package cloud

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// ownerTagFormat begins every ownership tag. They outlive releases, so a later format must
// still read this one.
const ownerTagFormat = "bay/1"

// ServiceKind is that of a service's Owner. Clusters know it too, as they take nodes out of services.
const ServiceKind = "service"

// NodeRolePrefix begins the role of a node's server, port and floating IP. Services know it too, as they can follow a cluster's workers.
const NodeRolePrefix = "node/"

// Owner is the Terraform resource that an object belongs to.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Tag is the owner in the short form that Nova's tags have room for.
func (o Owner) Tag() string { return "bay-id=" + o.ID }

// Compare orders owners by name.
func (o Owner) Compare(other Owner) int {
	return cmp.Or(cmp.Compare(o.Name, other.Name), cmp.Compare(o.ID, other.ID))
}

// TagFor returns the ownership tag of the owner's object in a role.
func (o Owner) TagFor(role string) OwnerTag { return OwnerTag{Owner: o, Role: role} }

// OwnerTag says whose an object is, and what for. It is written in the object's
// create call, so no crash can leave an object without one:
//
//	bay/1 cluster=prod id=0b5c... role=network
//
// The ownership tag of an object that is not ours is the zero OwnerTag.
type OwnerTag struct {
	Owner
	Role string

	// The rest is set on one object of each owner, its lock group.

	// Holder identifies the Terraform state that the owner belongs to.
	Holder string
	// Renewals counts up while an apply is at work, and Lock says which. It is empty between applies.
	Renewals int
	Lock     string
	// Created is set, for good, when a Create has succeeded.
	Created bool
}

func (m OwnerTag) String() string {
	if m.ID == "" {
		return ""
	}
	text := fmt.Sprintf("%s %s=%s id=%s role=%s", ownerTagFormat, m.Kind, m.Name, m.ID, m.Role)
	if m.Holder != "" {
		text += fmt.Sprintf(" holder=%s beat=%d served=%t", m.Holder, m.Renewals, m.Created)
	}
	if m.Lock != "" {
		text += " lock=" + m.Lock
	}
	return text
}

// ParseOwnerTag reads an ownership tag, passing over fields that it does not know.
func ParseOwnerTag(text string) OwnerTag {
	words := strings.Fields(text)
	if len(words) < 2 || words[0] != ownerTagFormat {
		return OwnerTag{}
	}
	var m OwnerTag
	m.Kind, m.Name, _ = strings.Cut(words[1], "=")
	for _, word := range words[2:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "id":
			m.ID = value
		case "role":
			m.Role = value
		case "holder":
			m.Holder = value
		case "beat":
			m.Renewals, _ = strconv.Atoi(value)
		case "lock":
			m.Lock = value
		case "served":
			m.Created = value == "true"
		}
	}
	if m.Kind == "" || m.Name == "" || m.ID == "" || m.Role == "" {
		return OwnerTag{}
	}
	return m
}

// MarshalText lets an ownership tag stand in a JSON description.
func (m OwnerTag) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a description, which need not be an ownership tag.
func (m *OwnerTag) UnmarshalText(text []byte) error {
	*m = ParseOwnerTag(string(text))
	return nil
}

// AgentKind is that of the owner of what the agent in a cluster makes. Its ownership tags are a stored format.
const AgentKind = "agent"

// Agent returns the owner of what the agent in this cluster makes.
func (o Owner) Agent() Owner { return Owner{Kind: AgentKind, Name: o.Name, ID: o.ID} }

// AgentService returns the owner of what that agent makes for the Service with that UID.
func (o Owner) AgentService(name, uid string) Owner {
	return Owner{Kind: AgentKind, Name: name, ID: o.ID + "." + uid}
}

// MadeIn reports whether the agent in that cluster is the owner, and for which Service, if any.
func (o Owner) MadeIn(cluster Owner) (serviceUID string, made bool) {
	clusterID, serviceUID, _ := strings.Cut(o.ID, ".")
	return serviceUID, o.Kind == AgentKind && clusterID == cluster.ID
}
