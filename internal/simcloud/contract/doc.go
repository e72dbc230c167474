// Package contract states, as tests, the behaviour of OpenStack that the
// provider depends on. They run against the simulated cloud by default, and
// against a real one to show that the two agree:
//
//	TF_ACC=1 OS_CLOUD=mycloud BAY_TEST_EXTERNAL_NETWORK=public \
//	BAY_TEST_FLAVOR=m1.small BAY_TEST_IMAGE=cirros go test ./internal/simcloud/contract
//
// BAY_TEST_NOOP_IMAGE, if set, names a cheaper image to use in place of
// BAY_TEST_IMAGE: no server has to boot. The tests need only a project member,
// change no quota, and remove what they make.
package contract
