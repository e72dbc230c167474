package cloud

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzMarkReadsBackAsItIsWritten(f *testing.F) {
	f.Add("bay/1 cluster=prod id=1 role=masters holder=h beat=2 served=true")
	f.Add("bay/1 service=a=b id== role=$(reboot)\nrole=x later=field")
	f.Fuzz(func(t *testing.T, text string) {
		ownerTag := ParseOwnerTag(text)
		if ownerTag != (OwnerTag{}) && strings.Fields(text)[0] != ownerTagFormat {
			t.Fatalf("%q passes for the ownership tag %v", text, ownerTag)
		}
		if again := ParseOwnerTag(ownerTag.String()); again.Owner != ownerTag.Owner || again.Role != ownerTag.Role || (ownerTag.Holder != "" && again != ownerTag) {
			t.Fatalf("%#v comes back as %#v", ownerTag, again)
		}
	})
}

func FuzzFaultIsOneShortLineWithoutTheEcho(f *testing.F) {
	f.Add(`{"badRequest": {"message": "Invalid input. Value: H4sI\n is too long"}}`)
	f.Add(`{"faultstring": "no\u001b[2J", "description": 1}`)
	f.Fuzz(func(t *testing.T, body string) {
		_, message := readFault([]byte(body))
		if len(message) > maxMessage+len("...") || !utf8.ValidString(message) || strings.ContainsAny(message, "\n\x1b") || strings.Contains(message, " Value: ") {
			t.Fatalf("the message is %q", message)
		}
	})
}
