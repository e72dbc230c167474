package cloud

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/gophercloud/gophercloud/v2"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

const (
	maxMessage  = 600
	quotaRemedy = "Free some of it, ask the cloud's operator for more, or ask for less."
)

// Error is a call that failed, in words that are safe to show: it never holds
// a raw body, because Nova's errors repeat the request.
type Error struct {
	Doing   string
	Service string
	// Status is 0 if no answer came.
	Status int
	// Type is Neutron's name for the fault, which tells its many 409s apart.
	Type      string
	Message   string
	RequestID string
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return fmt.Sprintf("%s: no usable answer from %s: %s\n\nCheck that this machine reaches %[2]s and that no proxy alters its replies, and try again.", e.Doing, e.Service, e.Message)
	}
	text := fmt.Sprintf("%s: %s answered %d: %s", e.Doing, e.Service, e.Status, cmp.Or(e.Message, http.StatusText(e.Status)))
	if e.RequestID != "" {
		text += " (request " + e.RequestID + ")"
	}
	return text + "\n\n" + e.remedy()
}

func (e *Error) remedy() string {
	switch {
	case OverQuota(e):
		return "The project's quota is used up. " + quotaRemedy
	case e.Type == "ExternalGatewayForFloatingIPNotFound":
		return "No router joins the nodes' subnet to that external network. Attach the subnet to a router with its gateway there, or do without floating IPs."
	case e.Type == "IpAddressGenerationFailure":
		return "The network has no free address. Free some, or use a larger subnet."
	case e.Type == "SubnetAllocationError":
		return "The pod range has no subnet left. Delete a namespace, or give this one an existing subnet."
	case e.Status == http.StatusNotImplemented && e.Service == "Octavia":
		return "Remove what this provider of load balancers cannot do, or choose another."
	case e.Service == "Octavia" && strings.Contains(e.Message, "has no attribute 'ip_address'"):
		return "Octavia 2025.1 mostly fails to add a listener on a port that another protocol has, though it builds both at once. " +
			"Use another port, or replace the service (-replace), which keeps its public address."
	case e.Type == "PolicyNotAuthorized" && strings.Contains(e.Message, "_port:"):
		return "By default only a network's owner may choose a port's address, its address pairs or its port security. Use a network of this project."
	case e.Status == http.StatusForbidden && e.Service == "Octavia":
		return "Some clouds require the role load-balancer_member. Ask the cloud's operator for it."
	case e.Status == http.StatusForbidden && e.Service == "Barbican":
		return "Older clouds require the role creator, and some let only the user who made a secret delete it. Ask the cloud's operator for the role, or sign in as that user."
	case e.Status == http.StatusNotAcceptable && e.Service == "Nova":
		return "The provider needs Nova's microversion " + NovaVersion + " (Queens), and " + VolumeTypeVersion + " (Stein) for a volume's type."
	case e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden:
		return "The cloud does not let these credentials do that. Check that they have the role member in the project, and no access rules that leave the call out."
	case e.Status == http.StatusNotFound:
		return "Someone may have deleted it meanwhile. Plan again."
	case e.Status == http.StatusConflict:
		return "It is in use, or being changed by someone else. End that, and try again."
	case e.Status == http.StatusTooManyRequests:
		return "The cloud limits how often it is called. Try again later, or with a lower -parallelism."
	case transientStatus(e.Status):
		return "The fault is in the cloud. Try again, and if it lasts, give the cloud's operator this message."
	default:
		return "Correct the argument that this is about. If there is none, give the cloud's operator this message."
	}
}

// Ambiguous reports whether a call failed transiently, and may or may not have
// taken effect. The way on is to look again, never to repeat it blind.
func Ambiguous(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Ambiguous()
}

// Ambiguous tells the reconcile loop the same.
func (e *Error) Ambiguous() bool { return e.Status == 0 || transientStatus(e.Status) }

// Refused reports whether the cloud has answered a call with a definite no.
func Refused(err error) bool {
	_, answered := errors.AsType[*Error](err)
	return answered && !Ambiguous(err)
}

// OverQuota reports whether the cloud has refused a call for want of quota.
func OverQuota(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Type == "OverQuota" || (e.Doing != readingQuotas && strings.Contains(strings.ToLower(e.Message), "quota")))
}

// OutOfAddresses reports whether a subnet is full.
func OutOfAddresses(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Type == "IpAddressGenerationFailure"
}

// HasStatus reports whether the cloud answered with that HTTP status.
func HasStatus(err error, status int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == status
}

func ignoreNotFound(err error) error {
	if HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

func (s service) translate(doing string, err error) error {
	if failed, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		if errors.As(failed.ErrReauth, &signin.UnavailableError{}) {
			return &Error{Doing: doing, Service: "Keystone", Message: failed.ErrReauth.Error()}
		}
		return fmt.Errorf("%s: the token has expired, and signing in again failed: %w", doing, failed.ErrReauth)
	}
	if replayed, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = replayed.ErrOriginal
	}
	e := &Error{Doing: doing, Service: s.name}
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		e.Status, e.RequestID = answer.Actual, requestID(answer.ResponseHeader)
		e.Type, e.Message = readFault(answer.Body)
	} else {
		e.Message = err.Error()
	}
	return e
}

// echo is the part of a validation error in which Nova repeats what it was sent.
var echo = regexp.MustCompile(`(?s) Value: .*`)

// readFault finds the message in a body: Octavia's faultstring, Barbican's
// description, or the one object in which Neutron, Nova, Cinder and Keystone wrap theirs.
func readFault(body []byte) (kind, message string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return "", ""
	}
	for name, raw := range fields {
		var fault struct{ Type, Message string }
		if name == "faultstring" || name == "message" || (name == "description" && message == "") {
			_ = json.Unmarshal(raw, &message) // left empty unless it is a string
		} else if json.Unmarshal(raw, &fault) == nil && fault.Message != "" {
			kind, message = fault.Type, fault.Message
		}
	}
	words := strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	message = echo.ReplaceAllString(strings.Join(words, " "), "")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	return kind, message
}
