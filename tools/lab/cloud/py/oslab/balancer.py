"""One load balancer: a haproxy in a network namespace, wired the way an amphora is.

The VIP port stays unbound. A second port in the service project carries the
traffic, with the VIP as an allowed address pair and Octavia's security group.
"""

import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oslab import haproxy, plumbing
from oslab.plumbing import sh

# Changed statuses by kind of object, as Octavia's driver interface takes them.
Report = dict[str, list[dict[str, str]]]


class Balancer:
    def __init__(self, lb: Any, network: Any) -> None:
        self.lb, self.network, self.neutron = lb, network, network.neutron_client
        self.netns = f"lb-{lb.id}"
        self.run = f"/run/oslab/{self.netns}"
        self.port_name = f"octavia-lb-vrrp-{lb.id}"

    def ports(self) -> list[Any]:
        return list(self.neutron.list_ports(name=self.port_name)["ports"])

    def pid(self) -> int | None:
        try:
            pid = int(Path(self.run + ".pid").read_text())
            return pid if self.run in Path(f"/proc/{pid}/cmdline").read_text() else None
        except (OSError, ValueError):
            return None

    def create_port(self, security_group: str) -> Any:
        vip = self.lb.vip
        port = {
            "name": self.port_name,
            "network_id": vip.network_id,
            "fixed_ips": [{"subnet_id": vip.subnet_id}],
            "security_groups": [security_group],
            "allowed_address_pairs": [{"ip_address": vip.ip_address}],
            "device_owner": "lab:haproxy",
            "device_id": self.lb.id,
            "binding:host_id": "oslab",
        }
        return self.neutron.create_port({"port": port})["port"]

    def wire(self) -> None:
        vip = self.lb.vip
        group = self.network.update_vip_sg(self.lb, vip)
        port = next(iter(self.ports()), None) or self.create_port(group)
        subnet = self.network.get_subnet(vip.subnet_id)
        mtu = self.network.get_network(vip.network_id).mtu
        plumbing.add_netns(self.netns)
        plumbing.plug(self.netns, "eth0", port["id"], port["mac_address"], mtu)
        length = subnet.cidr.split("/")[1]
        for address in (port["fixed_ips"][0]["ip_address"], vip.ip_address):
            sh("ip", "-n", self.netns, "addr", "add", f"{address}/{length}", "dev", "eth0")
        sh("ip", "-n", self.netns, "link", "set", "eth0", "up")
        if subnet.gateway_ip:
            sh("ip", "-n", self.netns, "route", "add", "default", "via", subnet.gateway_ip)

    def apply(self) -> None:
        command = ["haproxy", "-D", "-f", self.run + ".cfg", "-p", self.run + ".pid"]
        if old := self.pid():
            self.network.update_vip(self.lb)
            command += ["-sf", str(old)]
        else:
            self.wire()
        Path(self.run + ".cfg").write_text("\n".join(haproxy.config(self.lb, self.run)) + "\n")
        sh("ip", "netns", "exec", self.netns, *command)

    def remove(self) -> None:
        if pid := self.pid():
            os.kill(pid, signal.SIGTERM)
        for port in self.ports():
            plumbing.unplug(port["id"])
            self.neutron.delete_port(port["id"])
        plumbing.del_netns(self.netns)
        self.lb.vip.load_balancer = self.lb
        self.network.deallocate_vip(self.lb.vip)
        for suffix in (".pid", ".cfg", ".sock", ".idle"):
            Path(self.run + suffix).unlink(missing_ok=True)

    def objects(self) -> dict[str, list[Any]]:
        pools = self.lb.pools
        return {
            "members": [m for p in pools for m in p.members],
            "healthmonitors": [p.health_monitor for p in pools if p.health_monitor],
            "pools": pools,
            "listeners": self.lb.listeners,
            "loadbalancers": [self.lb],
        }

    def settle(self) -> Report:
        """Finish the pending change, and say what became of each object."""
        doomed: set[str] = set()
        if self.lb.provisioning_status == "PENDING_DELETE":
            self.remove()
            doomed = {o.id for objects in self.objects().values() for o in objects}
        else:
            self.apply()
        for pool in self.lb.pools:
            if pool.provisioning_status == "PENDING_DELETE":
                doomed |= {o.id for o in [*pool.members, pool.health_monitor] if o}
        return self.report(
            "provisioning_status",
            lambda o: "DELETED" if o.id in doomed or not haproxy.kept([o]) else "ACTIVE",
        )

    def failure(self) -> Report:
        return self.report(
            "provisioning_status",
            lambda o: "ACTIVE" if o.provisioning_status == "ACTIVE" else "ERROR",
        )

    def health(self) -> Report:
        seen = haproxy.member_statuses(self.run)
        status: dict[str, str] = {}
        for pool in self.lb.pools:
            status |= {m.id: seen.get(m.id, "OFFLINE") for m in pool.members}
            bad = [status[m.id] == "ERROR" for m in pool.members if m.enabled]
            status[pool.id] = "ONLINE" if not any(bad) else "ERROR" if all(bad) else "DEGRADED"
        of_pools = {status[p.id] for p in self.lb.pools}
        status[self.lb.id] = next((s for s in ("ERROR", "DEGRADED") if s in of_pools), "ONLINE")
        return self.report(
            "operating_status", lambda o: status.get(o.id, "ONLINE") if o.enabled else "OFFLINE"
        )

    def report(self, field: str, value_of: Callable[[Any], str]) -> Report:
        return {
            kind: [
                {"id": o.id, field: value_of(o)}
                for o in objects
                if getattr(o, field) != value_of(o)
            ]
            for kind, objects in self.objects().items()
        }
