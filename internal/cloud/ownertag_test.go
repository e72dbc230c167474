package cloud

import "testing"

func TestMarksKeepTheirStoredForm(t *testing.T) {
	owner := Owner{Kind: "cluster", Name: "prod", ID: "1234"}
	for text, ownerTag := range map[string]OwnerTag{
		"bay/1 cluster=prod id=1234 role=node/prod-worker-0":                  owner.TagFor("node/prod-worker-0"),
		"bay/1 cluster=prod id=1234 role=masters holder=H beat=7 served=true": {Owner: owner, Role: "masters", Holder: "H", Renewals: 7, Created: true},
	} {
		if ownerTag.String() != text || ParseOwnerTag(text) != ownerTag || ParseOwnerTag(text+" later=field") != ownerTag {
			t.Errorf("%+v is written as %q, and %q is read as %+v", ownerTag, ownerTag, text, ParseOwnerTag(text))
		}
	}
}

func TestLookAlikesAreNoMark(t *testing.T) {
	for _, text := range []string{"", "bay/1", "bay/1 cluster=prod role=network", "copy of bay/1 cluster=prod id=1 role=network", "bay/10 cluster=prod id=1 role=network"} {
		if got := ParseOwnerTag(text); got != (OwnerTag{}) {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}
