package label

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	yamlutil "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// parseYAML returns the one document as JSON, so that a comment or the order of keys is no change.
func parseYAML(text string) (canonical string, err error) {
	for documents := yamlutil.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		switch {
		case err != nil:
			return "", fmt.Errorf("this is not valid YAML (%s); correct that", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
		case string(document) == "null":
		case document[0] != '{' && document[0] != '[':
			return "", errors.New(`this is a single value, not a document; for a file's content, write file("<path>")`)
		case canonical != "":
			return "", errors.New("this has several YAML documents; keep one")
		default:
			canonical = string(document)
		}
	}
	if canonical == "" {
		return "", errors.New("this has only comments; add a document, or remove the label")
	}
	return canonical, nil
}

// DecodeStrictly reads a YAML label's value. It refuses what Kubernetes' programs would drop, or fail on
// only once a node boots. A key that begins with $ is a directive of a strategic merge patch.
func DecodeStrictly(text string, into any) error {
	faults, err := strictjson.UnmarshalStrict([]byte(text), into)
	faults = slices.DeleteFunc(faults, func(fault error) bool { return strings.Contains(fault.Error(), "$") })
	if err = cmp.Or(append(faults, err)...); err != nil {
		return fmt.Errorf("%s; correct or remove that", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
