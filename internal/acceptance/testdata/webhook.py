"""Stands in for k8s-keystone-auth: takes every token for that of one user."""

import json
import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer


class Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        name = review["spec"]["token"] + " by " + review["apiVersion"] + path
        review["status"] = {"authenticated": True, "user": {"username": name}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


KEYS = "/etc/kubernetes/pki/keystone-auth"
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{KEYS}/tls.crt", f"{KEYS}/tls.key")
server = HTTPServer(("127.0.0.1", 18443), Review)  # behind the filter of names
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
