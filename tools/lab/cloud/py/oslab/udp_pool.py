"""A UDP pool inside the relay: which members are healthy, and which one gets a new flow."""

import asyncio
import socket
import time
import zlib
from dataclasses import dataclass
from typing import Any

Spec = dict[str, Any]


def connected(address: str, port: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        sock.setblocking(False)
        sock.connect((address, port))
    except OSError:
        sock.close()
        raise
    return sock


def expected(code: int, codes: str) -> bool:
    ranges = (part.split("-") for part in codes.split(","))
    return any(int(ends[0]) <= code <= int(ends[-1]) for ends in ranges)


async def probe_udp(address: str, port: int, seconds: float) -> bool:
    """As on an amphora, only an ICMP error fails a member: silence passes."""
    with connected(address, port) as sock:
        sock.send(b"\n")
        try:
            await asyncio.wait_for(asyncio.get_running_loop().sock_recv(sock, 1), seconds)
        except TimeoutError:
            return True
    return True


async def probe_stream(address: str, port: int, monitor: Spec) -> bool:
    reader, writer = await asyncio.open_connection(address, port)
    try:
        if monitor["type"] == "TCP":
            return True
        writer.write(f"{monitor['method']} {monitor['path']} HTTP/1.0\r\n\r\n".encode())
        return expected(int((await reader.readline()).split()[1]), monitor["codes"])
    finally:
        writer.close()


async def probe(address: str, port: int, monitor: Spec) -> bool:
    seconds = max(monitor["timeout"], 1)
    try:
        if monitor["type"] == "UDP-CONNECT":
            return await probe_udp(address, port, seconds)
        return await asyncio.wait_for(probe_stream(address, port, monitor), seconds)
    except (OSError, ValueError, IndexError):
        return False


@dataclass(eq=False)
class Member:
    spec: Spec
    up: bool = True
    flows: int = 0
    credit: int = 0
    # How many probes in a row have disagreed with `up`.
    streak: int = 0
    watcher: asyncio.Task[None] | None = None

    async def watch(self, monitor: Spec) -> None:
        while True:
            passed = await probe(self.spec["monitor_address"], self.spec["monitor_port"], monitor)
            self.streak = 0 if passed == self.up else self.streak + 1
            if self.streak >= monitor["fall" if self.up else "rise"]:
                self.up, self.streak = passed, 0
            await asyncio.sleep(max(monitor["delay"], 1))

    def monitor_with(self, monitor: Spec | None) -> None:
        if self.watcher:
            self.watcher.cancel()
        self.watcher = asyncio.create_task(self.watch(monitor)) if monitor else None
        if not monitor:
            self.up, self.streak = True, 0

    def status(self) -> str:
        if not self.watcher:
            return "NO_MONITOR"
        return "ERROR" if not self.up else "ONLINE" if self.spec["weight"] else "DRAINING"


class Pool:
    def __init__(self) -> None:
        self.spec: Spec = {}
        self.members: dict[str, Member] = {}
        # By a client's address: its member, and when that is forgotten.
        self.stuck: dict[str, tuple[Member, float]] = {}

    def configure(self, spec: Spec) -> None:
        """Members that stay keep their health and their flows."""
        for gone in self.members.keys() - spec["members"].keys():
            self.members.pop(gone).monitor_with(None)
        for member_id, wanted in spec["members"].items():
            member = self.members.setdefault(member_id, Member(wanted))
            member.spec = wanted
            if not member.watcher or spec["monitor"] != self.spec["monitor"]:
                member.monitor_with(spec["monitor"])
        if not spec["persistence"]:
            self.stuck.clear()
        self.spec = spec

    def close(self) -> None:
        for member in self.members.values():
            member.monitor_with(None)

    def serves(self, member: Member) -> bool:
        return member.up and self.members.get(member.spec["id"]) is member

    def expire(self, now: float) -> None:
        self.stuck = {client: entry for client, entry in self.stuck.items() if entry[1] > now}

    def choose(self, client: str, limit: int) -> Member | None:
        """`limit` bounds the flows of each member, as on an amphora, if it is positive."""
        member = self.stuck[client][0] if client in self.stuck else None
        if not member or not self.serves(member):
            ready = [m for m in self.members.values() if m.up and m.spec["weight"]]
            # IPVS keeps a packet's address family.
            ready = [m for m in ready if (":" in m.spec["address"]) == (":" in client)]
            ready = [m for m in ready if not m.spec["backup"]] or ready
            ready = [m for m in ready if not 0 < limit <= m.flows]
            member = self.balance(ready, client) if ready else None
        if not member or 0 < limit <= member.flows:
            return None
        if seconds := self.spec["persistence"]:
            self.stuck[client] = member, time.monotonic() + seconds
        return member

    def balance(self, ready: list[Member], client: str) -> Member:
        if self.spec["algorithm"] == "LEAST_CONNECTIONS":
            return min(ready, key=lambda m: m.flows / m.spec["weight"])
        if self.spec["algorithm"] == "ROUND_ROBIN":
            # Each gains its weight and the richest pays for all, which interleaves the turns.
            for member in ready:
                member.credit += member.spec["weight"]
            richest = max(ready, key=lambda m: m.credit)
            richest.credit -= sum(m.spec["weight"] for m in ready)
            return richest
        slots = [m for m in ready for _ in range(m.spec["weight"])]
        return slots[zlib.crc32(client.encode()) % len(slots)]
