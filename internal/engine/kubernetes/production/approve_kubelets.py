"""Approves a kubelet's request for a serving certificate, if that only renews the one it serves.

A Node's addresses are whatever its kubelet says, so they prove nothing. Its first certificate is
from the provider, which knows the node's port. Other requests are left for someone else to decide.
"""

from __future__ import annotations

import base64
import json
import socket
import ssl
import subprocess
import sys
from typing import Any

from cryptography import x509

KUBECTL = ["kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--cache-dir=/run/bay-kubectl"]
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
# Each watch begins with all that exist, so its end also retries those that were left.
WATCH = "?watch=1&timeoutSeconds=300&fieldSelector=spec.signerName=kubernetes.io/kubelet-serving"
AUTHORITY = "/etc/kubernetes/pki/ca.crt"
KUBELET_PORT = 10250
# A user's CA may be an intermediate, or lack what Python's strict mode wants.
PARTIAL_CHAIN = ssl.VerifyFlags(0x80000)


def names(of: x509.Certificate | x509.CertificateSigningRequest) -> x509.SubjectAlternativeName:
    return of.extensions.get_extension_for_class(x509.SubjectAlternativeName).value


def served_at(address: str) -> x509.Certificate:
    context = ssl.create_default_context(cafile=AUTHORITY)
    context.verify_flags = PARTIAL_CHAIN
    plain = socket.create_connection((address, KUBELET_PORT), timeout=5)
    with plain, context.wrap_socket(plain, server_hostname=address) as connection:
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True) or b"")


def check(spec: dict[str, Any]) -> None:
    request = x509.load_pem_x509_csr(base64.b64decode(spec["request"]))
    addresses = [a for a in names(request).get_values_for_type(x509.IPAddress) if a.version == 4]
    if len(addresses) != 1 or addresses[0].is_link_local or addresses[0].is_loopback:
        raise ValueError("it is not for one IPv4 address of a node")
    served = served_at(str(addresses[0]))
    holders = served.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    if [holder.value for holder in holders] != [spec["username"]]:
        raise ValueError(f"{addresses[0]} is not the address of {spec['username']}")
    if request.subject != served.subject or not set(names(request)) <= set(names(served)):
        raise ValueError("it has a name that the node's present certificate lacks")


def approve(request: dict[str, Any]) -> None:
    """Its resourceVersion makes sure that this is the request which was checked."""
    approval = {"type": "Approved", "status": "True", "reason": "Renewal"}
    body = json.dumps({**request, "status": {"conditions": [approval]}}).encode()
    path = f"{REQUESTS}/{request['metadata']['name']}/approval"
    command = [*KUBECTL, "replace", "--validate=false", "--raw", path, "--filename=-"]
    subprocess.run(command, input=body, stdout=subprocess.DEVNULL, check=True, timeout=60)


def main() -> int:
    command = [*KUBECTL, "get", "--raw", REQUESTS + WATCH]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        for event in map(json.loads, watch.stdout or []):
            request = event["object"]
            if event["type"] != "ADDED" or request["status"].get("conditions"):
                continue
            try:
                check(request["spec"])
                approve(request)
                print(f"approved {request['metadata']['name']}")
            except Exception as error:  # no request may keep the others waiting
                print(f"left {request['metadata']['name']}: {error}")
    return watch.returncode


if __name__ == "__main__":
    sys.exit(main())
