"""One load balancer: haproxy and a UDP relay in a network namespace, wired as an amphora is.

The VIP port stays unbound. A second port in the service project carries the
traffic, with the VIP as an allowed address pair and Octavia's security group.
"""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oslab import haproxy, plumbing, udp
from oslab.plumbing import sh
from oslab.tree import kept, vips

# Changed statuses by kind of object, as Octavia's driver interface takes them.
Report = dict[str, list[dict[str, str]]]


class Balancer:
    def __init__(self, lb: Any, network: Any) -> None:
        self.lb, self.network, self.neutron = lb, network, network.network_proxy
        self.netns = f"lb-{lb.id}"
        self.run = f"/run/oslab/{self.netns}"
        self.port_name = f"octavia-lb-vrrp-{lb.id}"

    def ports(self) -> list[Any]:
        return list(self.neutron.ports(name=self.port_name))

    def create_port(self, security_group: str) -> Any:
        return self.neutron.create_port(
            name=self.port_name,
            network_id=self.lb.vip.network_id,
            fixed_ips=[{"subnet_id": vip.subnet_id} for vip in vips(self.lb)],
            security_group_ids=[security_group],
            allowed_address_pairs=[{"ip_address": vip.ip_address} for vip in vips(self.lb)],
            device_owner="lab:haproxy",
            device_id=self.lb.id,
            binding_host_id="oslab",
        )

    def wire(self) -> None:
        group = self.network.update_vip_sg(self.lb, self.lb.vip)
        port = next(iter(self.ports()), None) or self.create_port(group)
        mtu = self.network.get_network(self.lb.vip.network_id).mtu
        plumbing.add_netns(self.netns)
        plumbing.plug(self.netns, "eth0", port["id"], port["mac_address"], mtu)
        sh("ip", "-n", self.netns, "link", "set", "eth0", "up")
        own = {ip["subnet_id"]: ip["ip_address"] for ip in port["fixed_ips"]}
        for vip in vips(self.lb):
            self.add_addresses(own[vip.subnet_id], vip)
        plumbing.await_flows(port["id"])
        for vip in vips(self.lb):
            self.announce(vip.ip_address)

    def add_addresses(self, own: str, vip: Any) -> None:
        subnet = self.network.get_subnet(vip.subnet_id)
        length = subnet.cidr.split("/")[1]
        # Nothing can bind to an IPv6 address while it is checked for duplicates. Of two, the
        # kernel sends from the one that is not deprecated, where IPv4 takes the first.
        first, shared = (["nodad"], ["nodad", "preferred_lft", "0"]) if ":" in own else ([], [])
        ip = ("ip", "-n", self.netns)
        for address, flags in ((own, first), (vip.ip_address, shared)):
            sh(*ip, "addr", "replace", f"{address}/{length}", "dev", "eth0", *flags)
        if subnet.gateway_ip:
            sh(*ip, "route", "replace", "default", "via", subnet.gateway_ip)

    def announce(self, vip: str) -> None:
        """OVN sends a VIP's traffic to whichever port has last claimed it, as keepalived does."""
        enter = ("ip", "netns", "exec", self.netns)
        if ":" in vip:
            sh(*enter, "sysctl", "-w", "net.ipv6.conf.eth0.ndisc_notify=1")
        else:
            sh(*enter, "arping", "-U", "-c1", "-I", "eth0", vip)

    def openings(self) -> str:
        """All that the VIP's security group depends on."""
        return repr(
            sorted(
                (x.protocol, x.protocol_port, sorted(c.cidr for c in x.allowed_cidrs or []))
                for x in kept(self.lb.listeners)
            )
        )

    def apply(self) -> None:
        opened, wanted = Path(self.run + ".open"), self.openings()
        if not Path(self.run + ".cfg").exists():
            self.wire()
        elif not opened.exists() or opened.read_text() != wanted:  # Neutron is the slow part
            self.network.update_vip(self.lb)
        opened.write_text(wanted)
        haproxy.apply(self.lb, self.netns, self.run)
        udp.apply(self.lb, self.netns, self.run)

    def stop(self) -> None:
        """End the relay and every haproxy, of which replaced ones may still hold connections."""
        listing = ["ip", "netns", "pids", self.netns]
        for pid in subprocess.run(listing, capture_output=True, check=False).stdout.split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGTERM)

    def remove(self) -> None:
        self.stop()
        for port in self.ports():
            plumbing.unplug(port["id"])
            self.neutron.delete_port(port["id"])
        plumbing.del_netns(self.netns)
        self.lb.vip.load_balancer = self.lb
        self.network.deallocate_vip(self.lb.vip)
        for file in Path(self.run).parent.glob(self.netns + ".*"):
            file.unlink()

    def objects(self) -> dict[str, list[Any]]:
        pools, policies = self.lb.pools, [p for x in self.lb.listeners for p in x.l7policies]
        return {
            "l7rules": [r for p in policies for r in p.l7rules],
            "l7policies": policies,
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
        for listener in self.lb.listeners:
            for policy in listener.l7policies:
                if len(kept([listener, policy])) < 2:
                    doomed |= {o.id for o in [policy, *policy.l7rules]}
        return self.report(
            "provisioning_status",
            lambda o: "DELETED" if o.id in doomed or not kept([o]) else "ACTIVE",
        )

    def failure(self) -> Report:
        return self.report(
            "provisioning_status",
            lambda o: "ACTIVE" if o.provisioning_status == "ACTIVE" else "ERROR",
        )

    def health(self) -> Report:
        """What has changed since the last call. It also starts again whatever has died."""
        if not haproxy.pid(self.run):
            haproxy.apply(self.lb, self.netns, self.run)
        seen = udp.ask(self.run, None) or udp.apply(self.lb, self.netns, self.run)
        seen |= haproxy.member_statuses(self.run)
        status: dict[str, str] = {}
        for pool in self.lb.pools:
            status |= {m.id: seen.get(m.id, "OFFLINE") for m in pool.members}
            bad = [status[m.id] == "ERROR" for m in pool.members if m.enabled]
            status[pool.id] = "ONLINE" if not any(bad) else "ERROR" if all(bad) else "DEGRADED"
        of_pools = {status[p.id] for p in self.lb.pools}
        status[self.lb.id] = next((s for s in ("ERROR", "DEGRADED") if s in of_pools), "ONLINE")
        report = self.report(
            "operating_status", lambda o: status.get(o.id, "ONLINE") if o.enabled else "OFFLINE"
        )
        by_id = {o.id: o for objects in self.objects().values() for o in objects}
        for changes in report.values():
            for change in changes:
                by_id[change["id"]].operating_status = change["operating_status"]
        return report

    def report(self, field: str, value_of: Callable[[Any], str]) -> Report:
        return {
            kind: [
                {"id": o.id, field: value_of(o)}
                for o in objects
                if getattr(o, field) != value_of(o)
            ]
            for kind, objects in self.objects().items()
        }
