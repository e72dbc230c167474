#!/usr/bin/python3
"""User-data of a plain server: answers HTTP and UDP with "NAME:PORT"."""

import http.server
import os
import socket
import threading

NAME = socket.gethostname().split(".")[0]
unhealthy = threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    proxied = b""

    def handle(self):
        if self.rfile.peek(1).startswith(b"PROXY "):
            self.proxied = self.rfile.readline()
        super().handle()

    def do_GET(self):
        if self.path == "/fail-health-check":
            unhealthy.set()
        body = f"{NAME}:{self.server.server_port}".encode()
        if self.path == "/proxy-header":
            body = self.proxied
        if self.path == "/forwarded":
            body = " ".join(str(self.headers["X-Forwarded-" + h]) for h in ("Proto", "Port", "For")).encode()
        self.send_response(503 if self.path == "/healthz" and unhealthy.is_set() else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if os.fork() == 0:
    os.setsid()
    for stream in range(3):  # or cloud-init would wait for them to close
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for port in (8000, 9000, 9001):
        server = http.server.ThreadingHTTPServer(("", port), Handler)
        threading.Thread(target=server.serve_forever).start()
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("", 8000))
    with open("/dev/console", "w") as console:
        print("backend is listening", file=console)
    while True:
        udp.sendto(f"{NAME}:8000".encode(), udp.recvfrom(1500)[1])
