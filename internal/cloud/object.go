package cloud

import "slices"

// Object is what Neutron's and Octavia's objects have in common.
type Object struct {
	ID       string   `json:"id"`
	Name     string   `json:"name,omitempty"`
	OwnerTag OwnerTag `json:"description,omitzero"`
	Tags     []string `json:"tags,omitempty"`
}

// Owned is any object that can carry an ownership tag.
type Owned interface {
	identified
	Ownership() OwnerTag
}

// Ownership implements Owned.
func (o Object) Ownership() OwnerTag { return o.OwnerTag }

// SetOwnerTag changes the ownership tag in memory.
func (o *Object) SetOwnerTag(ownerTag OwnerTag) { o.OwnerTag = ownerTag }

// Tagged reports whether the object has its owner's tag.
func (o Object) Tagged() bool { return slices.Contains(o.Tags, o.OwnerTag.Tag()) }
