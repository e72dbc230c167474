// Package cluster builds, mends and removes clusters. All of that is one loop:
// observe the cloud, compare it with what is wanted, act on the difference.
//
// Start at [Manager.Apply], and go on to [Compare]: build plans a cluster that has never
// served, and operate one that has. Methods of comparison only plan, methods of run act,
// and both embed view. comparison.add plans a change that waits only for the keys that it names,
// and comparison.then one that waits for every earlier change.
//
// The package's own words:
//   - served: the API has come up, so etcd may hold a user's data. Once its Create has succeeded too, a cluster is created.
//   - anchor: the masters' security group, whose mark claims the cluster's name and holds its lock.
//   - lent: the user's, and so never deleted.
//   - twin: the other of the two names under which a master and its replacement take turns.
//   - obstacle: a change that cannot be made. It is a refusal, which fails the plan, if an
//     edit asks for it, and otherwise a fault, which only warns.
package cluster
