package label

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlutil "k8s.io/apimachinery/pkg/util/yaml"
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
