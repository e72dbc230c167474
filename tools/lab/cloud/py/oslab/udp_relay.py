"""Carries one load balancer's UDP, where an amphora has IPVS. It runs in that one's namespace.

Usage: python3 -m oslab.udp_relay SOCKET

Each connection to SOCKET sends a line of JSON: a configuration from oslab.udp, or null for no
change. The reply is the members' statuses. A change is made in place, so no flow is lost to it.
"""

import asyncio
import contextlib
import json
import resource
import socket
import sys
import time
from dataclasses import dataclass
from typing import Any

from oslab.udp_pool import Member, Pool, Spec, connected

MAX_DATAGRAM = 65535
MAX_CONFIGURATION = 1 << 26


@dataclass
class Flow:
    """One client's address and port, with a socket of its own to tell its replies apart."""

    member: Member
    sock: socket.socket
    used: float = 0


class Listener:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.pool: Pool | None = None
        self.flows: dict[Any, Flow] = {}
        self.loop = asyncio.get_running_loop()
        family = socket.AF_INET6 if ":" in spec["vip"] else socket.AF_INET
        self.sock = socket.socket(family, socket.SOCK_DGRAM)
        self.sock.setblocking(False)
        self.sock.bind((spec["vip"], spec["port"]))
        self.loop.add_reader(self.sock, self.forward)

    def forward(self) -> None:
        with contextlib.suppress(OSError):  # The datagram is lost, as on any network.
            data, client = self.sock.recvfrom(MAX_DATAGRAM)
            if flow := self.flow_of(client):
                flow.used = time.monotonic()
                flow.sock.send(data)

    def answer(self, client: Any, flow: Flow) -> None:
        with contextlib.suppress(OSError):
            self.sock.sendto(flow.sock.recv(MAX_DATAGRAM), client)
            flow.used = time.monotonic()

    def flow_of(self, client: Any) -> Flow | None:
        if flow := self.flows.get(client):
            if self.pool and self.pool.serves(flow.member):
                return flow
            self.end(client)
        member = self.pool.choose(client[0], self.spec["limit"]) if self.pool else None
        if not member:
            return None
        flow = Flow(member, connected(member.spec["address"], member.spec["port"]))
        self.flows[client] = flow
        member.flows += 1
        self.loop.add_reader(flow.sock, self.answer, client, flow)
        return flow

    def end(self, client: Any) -> None:
        flow = self.flows.pop(client)
        flow.member.flows -= 1
        self.loop.remove_reader(flow.sock)
        flow.sock.close()

    def expire(self, now: float) -> None:
        for client, flow in list(self.flows.items()):
            if now > flow.used + self.spec["idle"]:
                self.end(client)

    def close(self) -> None:
        for client in list(self.flows):
            self.end(client)
        self.loop.remove_reader(self.sock)
        self.sock.close()


class Relay:
    def __init__(self) -> None:
        self.listeners: dict[str, Listener] = {}
        self.pools: dict[str, Pool] = {}

    def configure(self, config: Spec) -> None:
        for gone in self.listeners.keys() - config["listeners"].keys():
            self.listeners.pop(gone).close()
        for gone in self.pools.keys() - config["pools"].keys():
            self.pools.pop(gone).close()
        for pool_id, spec in config["pools"].items():
            self.pools.setdefault(pool_id, Pool()).configure(spec)
        for listener_id, spec in config["listeners"].items():
            if listener_id not in self.listeners:
                self.listeners[listener_id] = Listener(spec)
            listener = self.listeners[listener_id]
            listener.spec, listener.pool = spec, self.pools.get(spec["pool"])

    async def control(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            if config := json.loads(await reader.readline()):
                self.configure(config)
            statuses = {i: m.status() for p in self.pools.values() for i, m in p.members.items()}
            writer.write(json.dumps(statuses).encode())
            await writer.drain()

    async def serve(self, path: str) -> None:
        async with await asyncio.start_unix_server(self.control, path, limit=MAX_CONFIGURATION):
            while True:
                await asyncio.sleep(1)
                for listener in self.listeners.values():
                    listener.expire(time.monotonic())
                for pool in self.pools.values():
                    pool.expire(time.monotonic())


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    asyncio.run(Relay().serve(sys.argv[1]))
