package spec

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// Where the private keys of a cluster's CAs are kept.
const (
	KeysInState    = "state"
	KeysInBarbican = "barbican"
	KeysWithUser   = "none"
)

// The stages of a rotation, in order.
const (
	StageTrust    = "trust"
	StageSign     = "sign"
	StageComplete = "complete"
)

// The stages of a rotation of the key for Secrets, in order.
const (
	StageAdd = "add"
	StageUse = "use"
)

// InPlace is the upgrade_strategy that needs no new servers.
const InPlace = "in-place"

// LatestBackup is a Restore that stands by: it is used whenever every master is gone.
const LatestBackup = "latest"

// AllNodes is the key of rebuild that stands for every node.
const AllNodes = "*"

const (
	defaultSurge        = 1
	defaultDrainTimeout = 10 * time.Minute
	maxBatch            = 100
)

// Operations are a cluster's arguments that say how and when it changes.
type Operations struct {
	Rollout         RolloutArguments  `json:"rollout"`
	Rebuild         map[string]string `json:"rebuild"`
	NodesToRemove   []string          `json:"nodes_to_remove"`
	Repair          *bool             `json:"repair"`
	KeyStorage      string            `json:"key_storage"`
	Rotation        Rotation          `json:"ca_rotation"`
	SecretsRotation Rotation          `json:"secrets_key_rotation"`
	Restore         Restore           `json:"restore"`
	// SuppliesKeys is set if the user gives the keys, which are no part of a spec.
	SuppliesKeys bool `json:"-"`
}

// RolloutArguments is rollout as the user wrote it.
type RolloutArguments struct {
	MaxSurge       *int   `json:"max_surge"`
	MaxUnavailable *int   `json:"max_unavailable"`
	DrainTimeout   string `json:"drain_timeout"`
	SkipDrain      *bool  `json:"skip_drain"`
	Strategy       string `json:"upgrade_strategy"`
}

func (r RolloutArguments) over(base RolloutArguments) RolloutArguments {
	return RolloutArguments{
		cmp.Or(r.MaxSurge, base.MaxSurge), cmp.Or(r.MaxUnavailable, base.MaxUnavailable),
		cmp.Or(r.DrainTimeout, base.DrainTimeout), cmp.Or(r.SkipDrain, base.SkipDrain), cmp.Or(r.Strategy, base.Strategy),
	}
}

func (r RolloutArguments) settle() Rollout {
	timeout, _ := time.ParseDuration(r.DrainTimeout) // validation has refused a bad one
	surge := withDefault(defaultSurge, r.MaxSurge)
	return Rollout{
		MaxSurge: surge, MaxUnavailable: withDefault(max(0, 1-surge), r.MaxUnavailable),
		DrainTimeout: cmp.Or(timeout, defaultDrainTimeout), SkipDrain: withDefault(false, r.SkipDrain), InPlace: r.Strategy == InPlace,
	}
}

// Rollout is how a group's workers are replaced.
type Rollout struct {
	MaxSurge       int           `json:"max_surge"`
	MaxUnavailable int           `json:"max_unavailable"`
	DrainTimeout   time.Duration `json:"drain_timeout"`
	SkipDrain      bool          `json:"skip_drain,omitempty"`
	// InPlace means that a node keeps its server when only its version changes.
	InPlace bool `json:"in_place,omitempty"`
}

// Rotation asks for a stage in the replacement of a cluster's CAs, or of its key for Secrets.
type Rotation struct {
	Name  string `json:"name"`
	Stage string `json:"stage"`
}

// Restore is the snapshot of etcd from which a lost control plane is restored.
type Restore struct {
	URL    string `json:"snapshot_url"`
	SHA256 string `json:"sha256"`
	Image  string `json:"etcd_image,omitempty"`
	// Backup names one of the scheduled ones, in place of URL and SHA256.
	Backup string `json:"backup,omitempty"`
}

// ID tells snapshots apart. It is empty if there is none.
func (r Restore) ID() string { return cmp.Or(r.SHA256, r.Backup) }

// Once is the ID of a snapshot that is for one use only.
func (r Restore) Once() string { return lo.Ternary(r.Backup == LatestBackup, "", r.ID()) }

func (o Operations) settleOperations(s *Settings) {
	s.Rollout = o.Rollout.settle()
	s.Rebuild, s.NodesToRemove = o.Rebuild, slices.Sorted(slices.Values(o.NodesToRemove))
	s.NoRepair, s.Rotation, s.Restore = !withDefault(true, o.Repair), o.Rotation, o.Restore
	s.SecretsRotation, s.Restore.SHA256 = o.SecretsRotation, strings.ToLower(s.Restore.SHA256)
	s.Restore.Backup = strings.TrimSuffix(s.Restore.Backup, ".bin") // as the object store lists it
	s.KeyStorage = cmp.Or(o.KeyStorage, KeysInState)
	if o.SuppliesKeys {
		s.KeyStorage = cmp.Or(o.KeyStorage, KeysWithUser)
	}
}

var checkImage = label.Matches(`(`+registryHost+`)/[\w./-]+(:[\w.-]+|@sha256:[0-9a-f]{64})`, "an image with its registry and tag")

func (v *validator) rollout(at Path, r RolloutArguments) {
	v.number(at.At("max_surge"), r.MaxSurge, 0, maxBatch)
	v.number(at.At("max_unavailable"), r.MaxUnavailable, 0, maxBatch)
	v.check(at.At("drain_timeout"), r.DrainTimeout, label.Lasting(time.Second, 168*time.Hour))
	v.check(at.At("upgrade_strategy"), r.Strategy, label.OneOf("rolling", InPlace))
	if withDefault(defaultSurge, r.MaxSurge)+withDefault(1, r.MaxUnavailable) == 0 {
		v.Errorf(at, "Rollout cannot move", "With max_surge and max_unavailable both 0, no node could be replaced. Raise one of them.")
	}
	if r.settle().SkipDrain && r.DrainTimeout != "" {
		v.Warnf(at, "Argument has no effect", "drain_timeout does nothing while skip_drain is true.")
	}
}

func (v *validator) operations(o Operations) {
	v.rollout(Path{"rollout"}, o.Rollout)
	v.check(Path{"key_storage"}, o.KeyStorage, label.OneOf(KeysInState, KeysInBarbican, KeysWithUser))
	v.rotation(Path{"ca_rotation"}, o.Rotation, StageTrust, StageSign, StageComplete)
	v.rotation(Path{"secrets_key_rotation"}, o.SecretsRotation, StageAdd, StageUse)
	v.restore(Path{"restore"}, o.Restore)
}

func (v *validator) rotation(at Path, r Rotation, stages ...string) {
	if r != (Rotation{}) {
		v.required(at.At("name"), r.Name)
		v.required(at.At("stage"), r.Stage)
		v.check(at.At("stage"), r.Stage, label.OneOf(stages...))
	}
}

var checkBackupName = label.Matches(LatestBackup+`|etcd-\d{8}T\d{6}Z\.db\.gz(\.bin)?`, "latest, or a name such as etcd-20270101T001700Z.db.gz")

func (v *validator) restore(at Path, r Restore) {
	switch {
	case r.Backup != "" && r.URL+r.SHA256 != "":
		v.Errorf(at, "Two snapshots", "restore takes either backup, or snapshot_url with sha256. Remove one of the two.")
	case r.Backup == "" && r != Restore{} && v.Known(at.At("backup")):
		v.required(at.At("snapshot_url"), r.URL)
		v.required(at.At("sha256"), r.SHA256)
	}
	v.check(at.At("backup"), r.Backup, checkBackupName)
	v.check(at.At("snapshot_url"), r.URL, checkSignedURL)
	v.check(at.At("sha256"), r.SHA256, label.SHA256)
	v.check(at.At("etcd_image"), r.Image, checkImage)
}

// checkSignedURL never repeats the value, which may hold a signature.
func checkSignedURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.ContainsFunc(text, unicode.IsSpace) {
		return errors.New("the value is not an HTTP or HTTPS URL; give one that the masters can fetch, such as a temporary URL of an object store")
	}
	return nil
}

// namedNodes refuses a misspelt name, which would leave a node as it is, or take another away.
func (v *validator) namedNodes(s Settings) {
	if !v.Known(Path{"name"}, Path{"node_groups"}) {
		return
	}
	example := s.NodeName(DefaultGroup, 0)
	for _, name := range s.NodesToRemove {
		if _, ok := s.NodeNamed(name); !ok && v.Known(Path{"nodes_to_remove"}) {
			v.Errorf(Path{"nodes_to_remove"}, "Not a node's name", "%q cannot be a node of this cluster. Write a name such as %s.", name, example)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Rebuild)) {
		_, isNode := s.NodeNamed(key)
		if !isNode && key != AllNodes && !slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Name == key }) {
			v.Errorf(Path{"rebuild", key}, "Nothing of that name", "%q is no node or group of this cluster. Write a name such as %s or %s, or %q for all.", key, example, DefaultGroup, AllNodes)
		}
	}
}

func (v *validator) upgradeStrategy(c Cluster, s Settings) {
	inPlace := slices.ContainsFunc(s.Groups, func(g Group) bool { return s.RolloutOf(g.Name).InPlace })
	if inPlace && s.Engine != Kubernetes && v.Known(Path{"template", "coe"}) {
		v.Errorf(Path{"rollout"}, "Argument without a use", "The nodes of %s run the Docker of their image, so they have no version to upgrade in place. Remove upgrade_strategy.", c.Name)
	}
}

// RolloutOf returns a group's.
func (s Settings) RolloutOf(group string) Rollout {
	return lo.FromPtrOr(s.Group(group).Rollout, s.Rollout)
}

// ExtraDrainTime is by how much the longest drain_timeout of any group exceeds the default.
func (s Settings) ExtraDrainTime() (extra time.Duration) {
	for _, g := range s.Groups {
		extra = max(extra, s.RolloutOf(g.Name).DrainTimeout-defaultDrainTimeout)
	}
	return extra
}
