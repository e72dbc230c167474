package addon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// What other packages must know of the backups.
const (
	BackupName          = "backup"
	BackupStorageLabel  = "backup_storage"
	BackupScheduleLabel = "backup_schedule"
	BackupBucketLabel   = "backup_bucket"
	BackupEndpointLabel = "backup_s3_endpoint"
	BackupRegionLabel   = "backup_s3_region"

	Swift = "swift"
	S3    = "s3"
)

const (
	backupKeep       = "backup_keep"
	rcloneTag        = "rclone_tag"
	rcloneImage      = "docker.io/rclone/rclone"
	defaultContainer = "bay-backups"
)

var backup = Addon{
	Name:  BackupName,
	Title: "the backups",
	Labels: label.Table{
		{
			Name: BackupStorageLabel, Type: label.String, Check: label.OneOf(Swift, S3), Effect: label.InPlace,
			Help: "Save [encrypted snapshots of etcd](backup.md) to `swift` or `s3`, on a schedule.",
		},
		{
			Name: BackupScheduleLabel, Type: label.String, Default: "17 */6 * * *", Check: checkSchedule, Effect: label.InPlace,
			Help: "When, as cron's five fields in UTC.",
		},
		{
			Name: backupKeep, Type: label.Number, Default: "28", Check: label.Between(1, 100000), Effect: label.InPlace,
			Help: "How many to keep. Older ones are deleted once a new one is saved.",
		},
		{
			Name: BackupBucketLabel, Type: label.String, Effect: label.InPlace,
			Check: label.Matches(`\w[\w.-]{1,254}`, "a name without a scheme or a path, such as etcd-backups"),
			Help:  "S3's bucket, which must exist, or Swift's container; by default `" + defaultContainer + "` there.",
		},
		{Name: BackupEndpointLabel, Type: label.String, Check: label.URL, Effect: label.InPlace, Help: "URL of the S3 service."},
		{Name: BackupRegionLabel, Type: label.String, Check: label.Matches(`[\w.-]+`, "a region such as eu-central-1"), Effect: label.InPlace, Help: "Its region, if it wants one."},
		tagLabel(rcloneTag, "rclone", "1.73.3"),
	},
	wanted: whenSet(BackupStorageLabel),
	adapt: func(a *Addon, labels label.Values) {
		if labels[BackupStorageLabel] == Swift {
			a.Credential, a.CloudService = true, "object-store"
		}
	},
}

// Backup is what the backups need of a site.
type Backup struct {
	EtcdTag string
	// Passwords are secrets. The first encrypts, and KeyName stands for it.
	Passwords []string
	KeyName   string
	// SecretKey is a secret, for which SecretVersion stands.
	AccessKey, SecretKey, SecretVersion string
	// Restores is an input so that a backup follows each. A snapshot has its own Job in it, which would count as failed.
	Restores int
	// Proxy has variables of the environment, which may hold a secret.
	Proxy map[string]string
}

func checkSchedule(text string) error {
	if strings.Contains(text, "TZ=") {
		return errors.New("the schedule is in UTC; remove the time zone")
	}
	if _, err := cron.ParseStandard(text); err != nil {
		return fmt.Errorf(`%w; write minute, hour, day, month and weekday, such as "17 */6 * * *"`, err)
	}
	return nil
}

// BackupFetcher returns the image and the files, by name, with which a new master fetches a backup.
func BackupFetcher(labels label.Values, site Site) (image string, files map[string]string, err error) {
	v := backup.view(labels, site)
	image, err = v.RcloneImage()
	script, unread := v.Render("backup.sh")
	files = map[string]string{"backup.sh": script, "settings": v.BackupSettings()}
	return image, files, errors.Join(append(v.problems, err, unread)...)
}

func (v *view) RcloneImage() (string, error) { return v.Image(rcloneImage, rcloneTag) }

func (v *view) EtcdImage() string {
	return v.repository("registry.k8s.io/etcd") + ":" + v.require("etcd's tag", v.read("site.EtcdTag", v.site.Backup.EtcdTag))
}

// BackupSettings is the environment of backup.sh. The folder's name, and rclone's crypt with its defaults, are a stored format.
func (v *view) BackupSettings() string {
	b := v.site.Backup
	given := func(name string) string { return v.read(name, v.labels[name]) }
	store := map[string]string{"TYPE": given(BackupStorageLabel)}
	if store["TYPE"] == Swift {
		maps.Copy(store, map[string]string{
			"AUTH": v.AuthURL(), "AUTH_VERSION": "3", "REGION": v.Region(),
			"APPLICATION_CREDENTIAL_ID": v.CredentialID(), "APPLICATION_CREDENTIAL_SECRET": v.CredentialSecret(),
		})
	} else {
		maps.Copy(store, map[string]string{
			"PROVIDER": "Other", "ENDPOINT": given(BackupEndpointLabel), "REGION": given(BackupRegionLabel), "NO_CHECK_BUCKET": "true",
			"ACCESS_KEY_ID": v.read("site.Backup.AccessKey", b.AccessKey), "SECRET_ACCESS_KEY": v.require("the secret of s3_credential, which only an apply has,", b.SecretKey),
		})
	}
	v.read("site.Backup.KeyName", b.KeyName)
	v.read("site.Backup.SecretVersion", b.SecretVersion)
	v.read("site.Backup.Restores", strconv.Itoa(b.Restores))
	keep, _ := v.Label(backupKeep) // it is in the table
	settings := map[string]string{
		"KEEP": keep, "PASSWORDS": v.require("the key for backups", strings.Join(b.Passwords, " ")),
		"FOLDER": cmp.Or(given(BackupBucketLabel), defaultContainer) + "/" + v.ClusterName() + "-" + v.ClusterID(),
	}
	for name, value := range store {
		settings["RCLONE_CONFIG_STORE_"+name] = value
	}
	maps.Copy(settings, b.Proxy)
	return string(label.Assignments(settings))
}
