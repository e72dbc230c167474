"""Members and clients for oslab.check_balancer: threads with sockets in the hosts' namespaces."""

import contextlib
import ctypes
import itertools
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLONE_NEWNET = 0x40000000
HTTP_REQUEST = b"GET "
# A port that the kernel picked again would continue an earlier flow, to that flow's member.
UDP_SOURCE_PORTS = itertools.count(10000)


def socket_in(netns: str | None, address: str, kind: socket.SocketKind) -> socket.socket:
    """A socket of the address's family. A thread makes it, as entering a namespace is for good."""

    def make() -> socket.socket:
        if netns:
            with Path("/run/netns", netns).open() as handle:
                if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET):
                    raise OSError(os.strerror(ctypes.get_errno()))
        return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


class Member:
    """Answers everything on one port, over TCP and UDP, with that port's number."""

    def __init__(self, netns: str, address: str, port: int) -> None:
        self.netns, self.address, self.port = netns, address, port
        self.http_status = 200
        self.start()

    def start(self) -> None:
        self.tcp = socket_in(self.netns, self.address, socket.SOCK_STREAM)
        self.udp = socket_in(self.netns, self.address, socket.SOCK_DGRAM)
        self.tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        for sock in (self.tcp, self.udp):
            sock.bind((self.address, self.port))
        self.tcp.listen(128)
        threading.Thread(target=self.accept, args=[self.tcp], daemon=True).start()
        threading.Thread(target=self.answer, args=[self.udp], daemon=True).start()

    def stop(self) -> None:
        for sock in (self.tcp, self.udp):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)  # Closing alone does not wake a blocked thread.
            sock.close()

    def accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                threading.Thread(target=self.converse, args=[connection], daemon=True).start()

    def converse(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            while request := connection.recv(1024):
                if request.startswith(HTTP_REQUEST):
                    connection.sendall(b"HTTP/1.0 %d -\r\n\r\n" % self.http_status)
                    return
                connection.sendall(b"%d" % self.port)

    def answer(self, sock: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while client := sock.recvfrom(1024)[1]:
                sock.sendto(b"%d" % self.port, client)


def ask(sock: socket.socket) -> int | None:
    """The port of the member that answers, if one does."""
    try:
        sock.send(b"?")
        return int(sock.recv(16))
    except (OSError, ValueError):
        return None


class Client:
    """Its sockets are connected, so they take no reply but from the address that they called."""

    def __init__(self, netns: str | None, address: str) -> None:
        self.netns, self.address = netns, address

    def open(self, kind: socket.SocketKind, port: int) -> socket.socket:
        sock = socket_in(self.netns, self.address, kind)
        sock.settimeout(2)
        if kind == socket.SOCK_DGRAM:
            sock.bind(("", next(UDP_SOURCE_PORTS)))
        sock.connect_ex((self.address, port))  # A failure shows in ask.
        return sock

    def once(self, kind: socket.SocketKind, port: int) -> int | None:
        with self.open(kind, port) as sock:
            return ask(sock)

    @contextlib.contextmanager
    def meanwhile(self, kind: socket.SocketKind, port: int) -> Iterator[list[int | None]]:
        """Makes new connections throughout, and gathers their answers."""
        answers: list[int | None] = []
        done = threading.Event()

        def repeat() -> None:
            while not done.wait(0.005):
                answers.append(self.once(kind, port))

        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(repeat)
            try:
                yield answers
            finally:
                done.set()
            job.result()
