// Package audit writes what is done to clusters and services as CADF events, one JSON object to a line.
package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"

	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Action is one of CADF's.
type Action string

// The actions that change something.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Resource is a party to an event.
type Resource struct {
	TypeURI   string `json:"typeURI"`
	ID        string `json:"id"`
	Name      string `json:"name,omitempty"`
	ProjectID string `json:"project_id,omitempty"`
	Region    string `json:"region,omitempty"`
}

// UserType is the type of every initiator.
const UserType = "service/security/account/user"

// Activity is one operation. It leaves an event as it begins and another as it ends,
// so one that was killed shows as pending for good.
type Activity struct {
	// File is appended to. It is opened for each event, so it can be rotated at any time.
	File                        string
	Action                      Action
	Initiator, Target, Observer Resource

	correlation string
	mu          sync.Mutex
	attachments []attachment
}

// attachment is one change that the operation has made, or tried to.
type attachment struct {
	TypeURI string `json:"typeURI"`
	Name    string `json:"name"`
	Content struct {
		reconcile.Change
		Outcome string `json:"outcome"`
	} `json:"content"`
}

// Record keeps changes for the last event.
func (a *Activity) Record(changes reconcile.Changes, failure error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	outcome := "success"
	if errors.Is(failure, reconcile.ErrSkipped) {
		outcome = "skipped"
	} else if failure != nil {
		outcome = "failure"
	}
	for _, change := range changes {
		made := attachment{TypeURI: "service/bay/change", Name: change.Summary()}
		// The detail may quote what the user's own commands have printed.
		made.Content.Change, made.Content.Outcome = change.Because(""), outcome
		a.attachments = append(a.attachments, made)
	}
}

type event struct {
	TypeURI   string   `json:"typeURI"`
	EventType string   `json:"eventType"`
	ID        string   `json:"id"`
	Time      string   `json:"eventTime"`
	Action    Action   `json:"action"`
	Outcome   string   `json:"outcome"`
	Reason    reason   `json:"reason,omitzero"`
	Initiator Resource `json:"initiator"`
	Target    Resource `json:"target"`
	Observer  Resource `json:"observer"`
	Tags      []string `json:"tags"`

	Attachments []attachment `json:"attachments,omitempty"`
}

type reason struct {
	Type string `json:"reasonType"`
	Code string `json:"reasonCode"`
}

// Begin writes the pending event.
func (a *Activity) Begin() error {
	a.correlation = uuid.NewString()
	return a.write("pending", reason{})
}

// End writes the outcome. failure says why the operation has failed, if it has.
func (a *Activity) End(failure string) error {
	if failure != "" {
		return a.write("failure", reason{Type: "error", Code: failure})
	}
	return a.write("success", reason{})
}

func (a *Activity) write(outcome string, why reason) error {
	target := a.Target
	target.ID = cmp.Or(target.ID, "unknown") // CADF requires one, and what is not yet made has none
	line, err := json.Marshal(event{
		TypeURI: "http://schemas.dmtf.org/cloud/audit/1.0/event", EventType: "activity",
		ID: uuid.NewString(), Time: time.Now().UTC().Format("2006-01-02T15:04:05.000000-07:00"),
		Action: a.Action, Outcome: outcome, Reason: why, Initiator: a.Initiator, Target: target, Observer: a.Observer,
		Tags: []string{"correlation_id?value=" + a.correlation}, Attachments: a.attachments,
	})
	if err != nil {
		return fmt.Errorf("encoding an audit event: %w", err)
	}
	file, err := os.OpenFile(a.File, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// One write, so that the lines of several processes do not mix.
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}
