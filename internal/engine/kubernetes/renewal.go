package kubernetes

import (
	_ "embed"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// ExpiryAnnotation is where a master says on its Node when the certificates that it runs with end.
const ExpiryAnnotation = engine.Prefix + "certificates-expire"

var (
	//go:embed renewal/renew_certificates.sh
	renewalScript []byte
	//go:embed renewal/bay-renew-certificates.service
	renewalUnit []byte
	//go:embed renewal/static_pods.sh
	staticPodsScript []byte
)

// addRenewal is for masters. A kubelet renews its own certificates.
func (c configuration) addRenewal(doc *boot.Document) {
	if c.Node.Master() {
		doc.Files["renew_certificates.sh"], doc.Files["bay-renew-certificates.service"] = renewalScript, renewalUnit
		doc.Files["static_pods.sh"] = staticPodsScript
		doc.Variables["EXPIRY_ANNOTATION"] = ExpiryAnnotation
		doc.Variables["CERTIFICATE_SECONDS"] = fmt.Sprintf("%.0f", c.Settings.Labels.Duration(spec.CertificateLife).Seconds())
	}
}
