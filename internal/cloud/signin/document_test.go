package signin

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestValuesAreReadAsWritten(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, tt := range map[string]struct{ text, want string }{
		"leading zero":          {"password: 0123", "0123"},
		"exponent":              {"password: 1e5", "1e5"},
		"trailing zero":         {"password: 1.10", "1.10"},
		"boolean":               {"password: No", "No"},
		"date":                  {"password: 2024-01-02", "2024-01-02"},
		"braces and spaces":     {"password: ' {a} '", " {a} "},
		"tagged as text":        {"password: !!str 12", "12"},
		"null":                  {"password: ~", ""},
		"empty file":            {"# nothing\n", ""},
		"BOM and CRLF":          {"\ufeffpassword: é\r\nx: y\r\n", "é"},
		"UTF-16":                {utf16(unicode.LittleEndian, "password: é\r\n"), "é"},
		"document markers":      {"---\npassword: a\n---\n", "a"},
		"trailing blanks":       {"password: a \t\n", "a"},
		"quoted curly quotes":   {"password: '“a”'", "“a”"},
		"alias":                 {"x: &x a\npassword: *x", "a"},
		"merge":                 {"x: &x {password: a}\ny: &y {password: b}\n<<: [*x, *y]", "a"},
		"own key and merge":     {"x: &x {password: a}\npassword: b\n<<: *x", "b"},
		"JSON escapes":          {"{\n\t\"x\": [null, {}],\n\t\"password\": \"a\\/\\ud83d\\ude00\"}", "a/😀"},
		"JSON number":           {`{"password": 12345678901234567890.10}`, "12345678901234567890.10"},
		"JSON with a BOM":       {"\ufeff" + `{"password": "a\/"}`, "a/"},
		"JSON text like null":   {`{"password": "~"}`, "~"},
		"JSON with line breaks": {`{"password": "\ta\nb\n"}`, "\ta\nb\n"},
		"JSON null":             {`{"password": null}`, ""},
		"JSON in UTF-16":        {utf16(unicode.BigEndian, `{"password": "é"}`), "é"},
	} {
		t.Run(name, func(t *testing.T) {
			path := "clouds.yaml"
			if strings.HasPrefix(name, "JSON") {
				path = "clouds.json"
			}
			root, err := parse(path, []byte(tt.text))
			if err != nil {
				t.Fatal(err)
			}
			fields, err := root.fields()
			if err != nil {
				t.Fatal(err)
			}
			if got, err := fields["password"].setting(); err != nil || got.value != tt.want {
				t.Errorf("password = %q, %v; want %q", got.value, err, tt.want)
			}
		})
	}
}
