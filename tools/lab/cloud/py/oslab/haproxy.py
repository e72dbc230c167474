"""haproxy's configuration for one of Octavia's load balancers, and its view of the members."""

import csv
import socket
from collections.abc import Iterable, Iterator
from typing import Any

ALGORITHMS = {"ROUND_ROBIN": "roundrobin", "LEAST_CONNECTIONS": "leastconn"}
PROXY_OPTIONS = {"PROXY": " send-proxy", "PROXYV2": " send-proxy-v2"}
MEMBER_STATUS = {"UP": "ONLINE", "DOWN": "ERROR", "no": "NO_MONITOR"}


def kept(things: Iterable[Any]) -> list[Any]:
    return [t for t in things if t and t.provisioning_status not in ("PENDING_DELETE", "DELETED")]


def mode(thing: Any) -> str:
    return "  mode " + ("http" if thing.protocol == "HTTP" else "tcp")


def backend(pool: Any) -> Iterator[str]:
    monitor = next((m for m in kept([pool.health_monitor]) if m.enabled), None)
    yield f"backend {pool.id}"
    yield mode(pool)
    yield "  balance " + ALGORITHMS.get(pool.lb_algorithm, "source")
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
    for m in kept(pool.members):
        if pool.enabled and m.enabled:
            line = f"  server {m.id} {m.ip_address}:{m.protocol_port} weight {m.weight}"
            line += options + (" backup" if m.backup else "")
            if monitor and m.monitor_address:
                line += f" addr {m.monitor_address}"
            if monitor and m.monitor_port:
                line += f" port {m.monitor_port}"
            yield line


def config(lb: Any, run: str) -> Iterator[str]:
    """The lines of the configuration. The sockets' names start with `run`."""
    yield f"global\n  nbthread 1\n  maxconn 4000\n  stats socket {run}.sock"
    yield "defaults\n  option redispatch\n  retries 3"
    yield "  timeout connect 5s\n  timeout client 50s\n  timeout server 50s"
    yield f"frontend idle\n  bind {run}.idle"  # haproxy insists on one listener
    listeners = [x for x in kept(lb.listeners) if x.enabled and lb.enabled]
    pools = {p.id: p for p in kept(lb.pools)}
    for listener in listeners:
        yield f"frontend {listener.id}\n  bind {lb.vip.ip_address}:{listener.protocol_port}"
        yield mode(listener)
        yield f"  timeout client {listener.timeout_client_data}"
        if listener.default_pool_id in pools:
            yield f"  default_backend {listener.default_pool_id}"
    for pool in pools.values():
        yield from backend(pool)
        if user := next((x for x in listeners if x.default_pool_id == pool.id), None):
            yield f"  timeout server {user.timeout_member_data}"
            yield f"  timeout connect {user.timeout_member_connect}"


def member_statuses(run: str) -> dict[str, str]:
    """Octavia's operating status for each member that haproxy knows, by ID."""
    with socket.socket(socket.AF_UNIX) as stats:
        stats.settimeout(5)
        stats.connect(run + ".sock")
        stats.sendall(b"show stat\n")
        return {
            row["svname"]: MEMBER_STATUS.get((row.get("status") or "").split(" ")[0], "OFFLINE")
            for row in csv.DictReader(stats.makefile())
        }
