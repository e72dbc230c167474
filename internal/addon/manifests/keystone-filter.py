"""Stands between the API server and the Keystone webhook, which passes names on unchanged.

Whoever may name a user or a group in Keystone could otherwise take one that has rights in
every cluster. Such a group is dropped, and such a user is not let in.

Arguments: the directory of tls.crt and tls.key, the port to serve, and the webhook's port.
"""

import http.client
import json
import signal
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

RESERVED = ("system:", "kubeadm:", "kube-apiserver")
DIRECTORY, PORT, WEBHOOK_PORT = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])

# Both programs have the one certificate.
serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
serving.load_cert_chain(DIRECTORY + "/tls.crt", DIRECTORY + "/tls.key")
asking = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
asking.load_verify_locations(DIRECTORY + "/tls.crt")
asking.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN


def vetted(status: dict[str, Any]) -> dict[str, Any]:
    user = status.get("user") or {}
    if not status.get("authenticated") or user["username"].startswith(RESERVED):
        return {"authenticated": False}
    groups = [group for group in user.get("groups") or [] if not group.startswith(RESERVED)]
    return {"authenticated": True, "user": user | {"groups": groups}}


def ask(review: bytes) -> dict[str, Any]:
    webhook = http.client.HTTPSConnection("127.0.0.1", WEBHOOK_PORT, timeout=25, context=asking)
    try:
        webhook.request("POST", "/webhook", review, {"Content-Type": "application/json"})
        reply = webhook.getresponse()
        return {} if reply.status == 401 else dict(json.load(reply)["status"])
    finally:
        webhook.close()


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self) -> None:
        try:
            review = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = {"apiVersion": json.loads(review)["apiVersion"], "kind": "TokenReview"}
            body = json.dumps(answer | {"status": vetted(ask(review))}).encode()
        except (OSError, LookupError, ValueError, http.client.HTTPException) as error:
            self.log_error("asking the webhook: %r", error)
            self.send_error(502)
            return
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


# A container's first process ignores a signal that it has no handler for.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
# The handshake is left to each client's own thread, so that a silent one holds up no other.
server.socket = serving.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
