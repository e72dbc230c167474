"""The haproxy of one load balancer: its configuration, its reloads, its view of the members."""

import csv
import re
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oslab import haproxy_http
from oslab.plumbing import sh
from oslab.tree import kept, members_of, monitor_of, reads_http, serving, vips

ALGORITHMS = {"ROUND_ROBIN": "roundrobin", "LEAST_CONNECTIONS": "leastconn"}
PROXY_OPTIONS = {"PROXY": " send-proxy", "PROXYV2": " send-proxy-v2"}
MEMBER_STATUS = {"UP": "ONLINE", "DOWN": "ERROR", "DRAIN": "DRAINING", "no": "NO_MONITOR"}
# Columns of "show servers state".
BACKEND_NAME, CHECK_STATE, CHECK_PORT = 1, 13, 21
# The flags in "show peers" of a haproxy that waits for no more tables, and when it gives up.
RESYNCED, RESYNC_SECONDS = 0x3, 10


def mode(*things: Any) -> str:
    return "  mode " + ("http" if any(map(reads_http, things)) else "tcp")


def backend(pool: Any, users: list[Any]) -> Iterator[str]:
    monitor = monitor_of(pool)
    yield f"backend {pool.id}"
    yield mode(pool, *users)
    for user in users[:1]:
        yield f"  timeout server {user.timeout_member_data}"
        yield f"  timeout connect {user.timeout_member_connect}"
    yield "  balance " + ALGORITHMS.get(pool.lb_algorithm, "source")
    if pool.session_persistence and pool.session_persistence.type == "SOURCE_IP":
        yield "  stick-table type ipv6 size 10k peers reloads\n  stick on src"  # IPv4 is mapped
    options = PROXY_OPTIONS.get(pool.protocol, "")
    if monitor:
        yield f"  timeout check {monitor.timeout}s"
        options += f" check inter {monitor.delay}s"
        options += f" rise {monitor.rise_threshold} fall {monitor.fall_threshold}"
        if monitor.type in ("HTTP", "HTTPS"):
            yield f"  option httpchk {monitor.http_method} {monitor.url_path}"
            yield "  http-check expect status " + monitor.expected_codes.replace(" ", "")
        if monitor.type in ("HTTPS", "TLS-HELLO"):
            options += " check-ssl verify none"
    for m in members_of(pool):
        line = f"  server {m.id} {m.ip_address}:{m.protocol_port} weight {m.weight}"
        line += options + (" backup" if m.backup else "")
        if monitor and m.monitor_address:
            line += f" addr {m.monitor_address}" + (":" if ":" in m.monitor_address else "")
        if monitor and (m.monitor_port or m.monitor_address):
            line += f" port {m.monitor_port or m.protocol_port}"
        yield line


def config(lb: Any, run: str) -> Iterator[str]:
    """The lines of the configuration. The sockets' names start with `run`."""
    yield f"global\n  nbthread 1\n  maxconn 4000\n  stats socket {run}.sock expose-fd listeners"
    yield f"  server-state-file {run}.state\n  localpeer lab"
    # A haproxy that is being replaced hands its stick tables to the local peer.
    yield f"peers reloads\n  peer lab {run}.peer"
    yield "defaults\n  option redispatch\n  option allbackups\n  retries 3"
    yield "  load-server-state-from-file global"
    yield "  timeout connect 5s\n  timeout client 50s\n  timeout server 50s"
    yield f"frontend idle\n  bind {run}.idle"  # haproxy insists on one listener
    listeners = [x for x in serving(lb) if x.protocol != "UDP"]
    pools = {p.id: p for p in kept(lb.pools) if p.protocol != "UDP"}
    for listener in listeners:
        yield f"frontend {listener.id}"
        options = haproxy_http.bind_options(listener, run)
        yield from (f"  bind {v.ip_address}:{listener.protocol_port}{options}" for v in vips(lb))
        yield mode(listener)
        yield f"  timeout client {listener.timeout_client_data}"
        if reads_http(listener):  # or a reload closes a connection as a request is sent
            yield "  option idle-close-on-response"
            yield from ("  " + line for line in haproxy_http.directives(listener, pools))
        if listener.connection_limit > 0:
            yield f"  maxconn {listener.connection_limit}"
        if listener.default_pool_id in pools:
            yield f"  default_backend {listener.default_pool_id}"
    for pool in pools.values():
        yield from backend(pool, [x for x in listeners if pool.id in pools_of(x)])


def pools_of(listener: Any) -> list[str]:
    return [listener.default_pool_id, *(p.redirect_pool_id for p in listener.l7policies)]


def ask(run: str, command: str) -> list[str]:
    with socket.socket(socket.AF_UNIX) as stats:
        stats.settimeout(5)
        stats.connect(run + ".sock")
        stats.sendall(command.encode() + b"\n")
        return stats.makefile().read().splitlines()


def member_statuses(run: str) -> dict[str, str]:
    """Octavia's operating status for each member that haproxy knows, by ID."""
    return {
        row["svname"]: MEMBER_STATUS.get((row.get("status") or "").split(" ")[0], "OFFLINE")
        for row in csv.DictReader(ask(run, "show stat"))
    }


def health_to_keep(lb: Any, run: str) -> Iterator[str]:
    """The saved state of members that were monitored and still are: no other could recover."""
    monitored = {p.id for p in kept(lb.pools) if monitor_of(p)}
    for line in ask(run, "show servers state")[2:]:
        row = line.split()
        if row and row[BACKEND_NAME] in monitored and row[CHECK_STATE] != "0":
            # The rest is where to send checks, which would override the new configuration.
            yield " ".join([*row[:CHECK_PORT], "0", "-", "-", "0"])


def await_resync(run: str) -> None:
    """A haproxy that was handed no stick table hands none on while it still waits for one."""
    deadline = time.monotonic() + RESYNC_SECONDS + 2
    while time.monotonic() < deadline:
        flags = re.search(r"flags=(0x\w+)", "".join(ask(run, "show peers")))
        if not flags or int(flags[1], 16) & RESYNCED == RESYNCED:
            return
        time.sleep(0.2)


def pid(run: str) -> int | None:
    try:
        number = int(Path(run + ".pid").read_text())
        return number if run in Path(f"/proc/{number}/cmdline").read_text() else None
    except (OSError, ValueError):
        return None


def apply(lb: Any, netns: str, run: str) -> None:
    """Start haproxy, or replace it. The old one passes its sockets on and finishes its work."""
    file, text, old = Path(run + ".cfg"), "\n".join(config(lb, run)) + "\n", pid(run)
    before = file.read_text() if old else ""
    if text == before:
        return
    if "stick-table" in before and "stick-table" in text:
        await_resync(run)
    state = ["1", *(health_to_keep(lb, run) if old else [])]  # the format's version comes first
    Path(run + ".state").write_text("\n".join(state) + "\n")
    file.write_text(text)
    command: list[object] = ["haproxy", "-D", "-f", file, "-p", run + ".pid"]
    if "expose-fd" in before:
        command += ["-x", run + ".sock"]
    if old:
        command += ["-sf", old]
    sh("ip", "netns", "exec", netns, *command)
