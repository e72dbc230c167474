"""The worker's side of oslab.udp_relay: its configuration, and starting it."""

import json
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from oslab.tree import kept, members_of, monitor_of, serving, vips
from oslab.udp_pool import Spec

PERSISTENCE_SECONDS = 360  # an amphora's default
START_SECONDS = 30


def pool_spec(pool: Any) -> Spec:
    monitor, sticky = monitor_of(pool), pool.session_persistence
    return {
        "algorithm": pool.lb_algorithm,
        "persistence": sticky and (sticky.persistence_timeout or PERSISTENCE_SECONDS),
        "monitor": monitor
        and {
            "type": monitor.type,
            "delay": monitor.delay,
            "timeout": monitor.timeout,
            "rise": monitor.rise_threshold,
            "fall": monitor.fall_threshold,
            "method": monitor.http_method,
            "path": monitor.url_path,
            "codes": monitor.expected_codes,
        },
        "members": {
            m.id: {
                "id": m.id,
                "address": m.ip_address,
                "port": m.protocol_port,
                "weight": m.weight,
                "backup": m.backup,
                "monitor_address": m.monitor_address or m.ip_address,
                "monitor_port": m.monitor_port or m.protocol_port,
            }
            for m in members_of(pool)
        },
    }


def config(lb: Any) -> Spec:
    return {
        "pools": {p.id: pool_spec(p) for p in kept(lb.pools) if p.protocol == "UDP"},
        "listeners": {
            f"{x.id} {vip.ip_address}": {
                "vip": vip.ip_address,
                "port": x.protocol_port,
                "pool": x.default_pool_id,
                "limit": x.connection_limit,
                "idle": x.timeout_client_data / 1000 or 50,
            }
            for x in serving(lb)
            if x.protocol == "UDP"
            for vip in vips(lb)
        },
    }


def ask(run: str, change: Spec | None) -> dict[str, str] | None:
    """The members' statuses, or None if no relay is running."""
    with socket.socket(socket.AF_UNIX) as control:
        control.settimeout(10)
        try:
            control.connect(run + ".udp")
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        control.sendall(json.dumps(change).encode() + b"\n")
        return dict(json.load(control.makefile()))


def apply(lb: Any, netns: str, run: str) -> dict[str, str]:
    """Configure the relay, which only starts once there is UDP to carry. Returns the statuses."""
    wanted = config(lb)
    statuses = ask(run, wanted)
    if statuses is not None or not (wanted["listeners"] or wanted["pools"]):
        return statuses or {}
    Path(run + ".udp").unlink(missing_ok=True)
    # In a session of its own, it outlives a restart of the worker, as haproxy does.
    relay = ["python3", "-m", "oslab.udp_relay", run + ".udp"]
    subprocess.run(["ip", "netns", "exec", netns, "setsid", "--fork", *relay], check=True)
    deadline = time.monotonic() + START_SECONDS
    while (statuses := ask(run, wanted)) is None:
        if time.monotonic() > deadline:
            raise TimeoutError("the UDP relay did not start")
        time.sleep(0.05)
    return statuses
