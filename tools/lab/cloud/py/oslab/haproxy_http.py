"""What haproxy does for a listener that reads HTTP: TLS, headers and L7 policies."""

import hashlib
from collections.abc import Container, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from oslab.tree import kept

FIELDS = {"HOST_NAME": "req.hdr(host) -i", "PATH": "path"}
COMPARISONS = {
    "REGEX": "reg",
    "STARTS_WITH": "beg",
    "ENDS_WITH": "end",
    "CONTAINS": "sub",
    "EQUAL_TO": "str",
}
HEADERS = {
    "X-Forwarded-For": "option forwardfor",
    "X-Forwarded-Port": "http-request set-header X-Forwarded-Port %[dst_port]",
    "X-Forwarded-Proto": "http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]",
}


@cache
def pem(ref: str) -> bytes:
    """A certificate with its issuers and key, read from Barbican with Octavia's own credential."""
    from octavia.certificates.manager import barbican  # it reads the configuration
    from octavia.common import context

    found = barbican.BarbicanCertManager().get_cert(context.RequestContext(), ref, check_only=True)
    parts = [found.get_certificate(), *(found.get_intermediates() or []), found.get_private_key()]
    return b"\n".join(parts) + b"\n"


def bind_options(listener: Any, run: str) -> str:
    """Those that terminate TLS. The first certificate is the default."""
    if listener.protocol != "TERMINATED_HTTPS":
        return ""
    options = " ssl alpn " + ",".join(listener.alpn_protocols or ["http/1.1"])
    refs = [listener.tls_certificate_id, *(c.tls_container_id for c in listener.sni_containers)]
    for ref in filter(None, refs):
        file = Path(f"{run}.{hashlib.sha256(ref.encode()).hexdigest()[:16]}.pem")
        file.write_bytes(pem(ref))
        options += f" crt {file}"
    return options


def directives(listener: Any, pools: Container[str]) -> Iterator[str]:
    for header, wanted in (listener.insert_headers or {}).items():
        if wanted == "true" and header in HEADERS:
            yield HEADERS[header]
    for policy in sorted(kept(listener.l7policies), key=lambda p: p.position):
        rules = [r for r in kept(policy.l7rules) if r.enabled]
        if not policy.enabled or not rules:
            continue
        for r in rules:
            yield f"acl {r.id} {FIELDS[r.type]} -m {COMPARISONS[r.compare_type]} {r.value}"
        condition = "if " + " ".join(("!" if r.invert else "") + r.id for r in rules)
        redirect = f"redirect code {policy.redirect_http_code}"
        if policy.action == "REDIRECT_PREFIX":
            yield f"{redirect} prefix {policy.redirect_prefix} {condition}"
        elif policy.action == "REDIRECT_TO_URL":
            yield f"{redirect} location {policy.redirect_url} {condition}"
        elif policy.action == "REJECT":
            yield f"http-request deny {condition}"
        elif policy.redirect_pool_id in pools:
            yield f"use_backend {policy.redirect_pool_id} {condition}"
