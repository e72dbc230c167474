package kubernetes

import "context"

// aggregationMap, in kube-system, has the CAs that aggregated API servers trust. An API server
// adds its own to it, takes out only those that have expired, and makes it again if it is gone.
const aggregationMap = "extension-apiserver-authentication"

// ForgetOldCAs implements engine.Installer.
func (a *API) ForgetOldCAs(ctx context.Context) error {
	return a.delete(ctx, "/api/v1/namespaces/kube-system/configmaps/"+aggregationMap)
}
