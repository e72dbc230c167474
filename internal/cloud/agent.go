package cloud

import "strings"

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
