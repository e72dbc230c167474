package cloud

import "testing"

func TestMarksKeepTheirStoredForm(t *testing.T) {
	owner := Owner{Kind: "cluster", Name: "prod", ID: "1234"}
	for text, mark := range map[string]Mark{
		"bay/1 cluster=prod id=1234 role=node/prod-worker-0":                  owner.Mark("node/prod-worker-0"),
		"bay/1 cluster=prod id=1234 role=masters holder=H beat=7 served=true": {Owner: owner, Role: "masters", Holder: "H", Beat: 7, Served: true},
	} {
		if mark.String() != text || ParseMark(text) != mark || ParseMark(text+" later=field") != mark {
			t.Errorf("%+v is written as %q, and %q is read as %+v", mark, mark, text, ParseMark(text))
		}
	}
}

func TestLookAlikesAreNoMark(t *testing.T) {
	for _, text := range []string{"", "bay/1", "bay/1 cluster=prod role=network", "copy of bay/1 cluster=prod id=1 role=network", "bay/10 cluster=prod id=1 role=network"} {
		if got := ParseMark(text); got != (Mark{}) {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}
