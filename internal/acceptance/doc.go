// Package acceptance builds real clusters with the real terraform binary, on the
// cloud that OS_CLOUD names, as an ordinary member of a project:
//
//	TF_ACC=1 go test -timeout 3h ./internal/acceptance
//
// All that the tests know of the cloud comes from variables. A test that needs
// one that is unset skips, and names it. Every test needs these:
//
//	BAY_TEST_IMAGE              the nodes' image; if it has kubeadm, that of the provider's default
//	BAY_TEST_FLAVOR             the workers' flavor
//	BAY_TEST_MASTER_FLAVOR      the masters' flavor
//	BAY_TEST_EXTERNAL_NETWORK   a network whose floating IPs this machine reaches
//	BAY_TEST_LABELS             JSON: the labels that a cluster needs here, or {}
//	BAY_TEST_PROBE_IMAGE        a busybox container image
//
// Some need more:
//
//	BAY_TEST_ZONES              availability zones, with commas between them
//	BAY_TEST_VOLUME_TYPE        a Cinder type, best not the default one
//	BAY_TEST_DNS_SERVER         a name server that the cloud does not hand out itself
//	BAY_TEST_STOCK_IMAGE        a Debian or Ubuntu cloud image without Kubernetes
//	BAY_TEST_STOCK_LABELS       JSON, laid over BAY_TEST_LABELS for that image
//	BAY_TEST_STOCK_PROBE_IMAGE  a busybox that its nodes can pull
//	BAY_TEST_HTTP_PROXY         a proxy for its nodes
//	BAY_TEST_INSECURE_REGISTRY  the plain HTTP registry that has its container images
//	BAY_TEST_SWARM_IMAGE        an image for Swarm; its nodes pull BAY_TEST_STOCK_PROBE_IMAGE
//	BAY_TEST_ADDON_LABELS       JSON, laid over BAY_TEST_LABELS so that the add-ons' images can be pulled
//	BAY_TEST_S3_ENDPOINT        an S3 API that nodes reach, and that takes Keystone's EC2 credentials
//	BAY_TEST_IPV6_POOL          the name of a subnet pool whose IPv6 ranges this machine reaches
//	BAY_TEST_ADD_IPV6_ROUTES    set if this machine must add the routes to those itself
//	BAY_TEST_SMALL_ZONE         a zone with fewer than three hosts
//	BAY_TEST_OLD_VERSION        the Kubernetes of the minor version before, as v1.35.12
//	BAY_TEST_OLD_IMAGE          an image for that; it can be the same stock one
//	BAY_TEST_VERSIONS           JSON: an image for each release of Kubernetes, as {"v1.35.12": "ubuntu-24.04"}
//	BAY_TEST_OWN_ADDRESS        an address of this machine that nodes reach, also to pull the agent's image
//	BAY_TEST_OTHER_CLOUD        an entry of clouds.yaml for another project, which is only signed in to
//	BAY_TEST_ADMIN_CLOUD        one for an administrator, with which a test makes and deletes shared networks and flavors
//	BAY_TEST_VM_IMAGE           a stock image whose kernel has IPVS and SCTP; the cloud must have the provider ovn
//	BAY_TEST_VM_LABELS          JSON, laid over BAY_TEST_STOCK_LABELS for that image
//	BAY_TEST_TRAITS             how the cloud is set up, with commas: ovn, only-ovn, soft-delete, unified-limits, no-dns, no-credentials
//	BAY_TEST_OIDC_ISSUER        the HTTPS address of an OIDC issuer that nodes reach
//	BAY_TEST_OIDC_CA            a PEM file with its CA, and with the cloud's if that has HTTPS
//	BAY_TEST_OIDC_CLIENT_ID     a client that may use the password and client credentials grants
//	BAY_TEST_OIDC_CLIENT_SECRET that client's secret
//	BAY_TEST_OIDC_USER          a user whose ID token has the claims email and groups
//	BAY_TEST_OIDC_PASSWORD      that user's password
//	BAY_TEST_OIDC_GROUP         one of those groups
//	BAY_TEST_OIDC_PROVIDER      Keystone's name for the issuer; its protocol openid makes user and client members of the project
//	BAY_TEST_CONFORMANCE        a folder with Kubernetes' test programs; make conformance sets it, and BAY_TEST_CONFORMANCE_FOCUS
//	BAY_TEST_PROVIDER_MIRROR    optional: a folder that has hashicorp/kubernetes, in place of the registry
//	BAY_TEST_NOOP_IMAGE         optional: a cheap image, for servers that need not boot
//
// For OpenTofu, set TF_ACC_TERRAFORM_PATH to its binary.
package acceptance
