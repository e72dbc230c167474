"""Checks the "lab" provider of Octavia with real packets.

Usage: lab inside python3 -m oslab.check_balancer [ipv4] [ipv6] [many]
"""

import contextlib
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from socket import SOCK_DGRAM, SOCK_STREAM
from typing import Any

import openstack

from oslab.check import Site, step, until
from oslab.check_peers import Client, Member, ask
from oslab.plumbing import sh

KINDS = {"TCP": SOCK_STREAM, "UDP": SOCK_DGRAM}
FRONT, A, B, C = 53, 9001, 9002, 9003
IPV6_CIDR = "fd77::/64"
THREADS = 4


def monitor(kind: str) -> dict[str, object]:
    delay = 3 if kind == "UDP-CONNECT" else 1  # the least that Octavia takes
    return {"type": kind, "delay": delay, "timeout": 1, "max_retries": 1, "max_retries_down": 1}


class Balancer:
    """Has a TCP and a UDP listener on each port, with the members A and B at `address`."""

    def __init__(self, site: Site, subnet: Any, address: str, ports: range) -> None:
        self.api, self.address = site.cloud.load_balancer, address
        listeners = [
            {
                "protocol": protocol,
                "protocol_port": port,
                "default_pool": {
                    "name": f"{protocol}-{port}",
                    "protocol": protocol,
                    "lb_algorithm": "ROUND_ROBIN",
                    "members": [{"address": address, "protocol_port": p} for p in (A, B)],
                    "healthmonitor": monitor("TCP" if protocol == "TCP" else "UDP-CONNECT"),
                },
            }
            for port in ports
            for protocol in KINDS
        ]
        body = {"name": site.name, "vip_subnet_id": subnet.id, "listeners": listeners}
        self.lb = self.call("POST", "loadbalancers", loadbalancer=body)["loadbalancer"]
        site.undo.callback(self.delete)
        first = [x for x in self.lb["listeners"] if x["protocol_port"] == ports[0]]
        self.listeners = {x["protocol"]: "listeners/" + x["id"] for x in first}
        self.pools = {x["protocol"]: "pools/" + x["default_pool_id"] for x in first}

    def call(self, method: str, path: str, **body: object) -> Any:
        reply = self.api.request("/lbaas/" + path, method, json=body or None)
        openstack.exceptions.raise_from_response(reply)
        return reply.json() if reply.content else None

    def settled(self) -> str:
        def status() -> str:
            try:
                lb = self.call("GET", "loadbalancers/" + self.lb["id"])["loadbalancer"]
            except openstack.exceptions.NotFoundException:
                return "DELETED"
            return str(lb["provisioning_status"])

        deadline, pause = time.monotonic() + 600, 0.25
        while (seen := status()).startswith("PENDING_") and time.monotonic() < deadline:
            time.sleep(pause := min(pause * 1.5, 3))  # Octavia loads the whole tree for each look.
        return seen

    def change(self, method: str, path: str, **body: object) -> None:
        self.call(method, path, **body)
        assert self.settled() == "ACTIVE"

    def delete(self) -> None:
        if self.settled() != "DELETED":
            self.call("DELETE", f"loadbalancers/{self.lb['id']}?cascade=true")
            assert self.settled() == "DELETED"

    def set_members(self, protocol: str, members: dict[int, dict[str, object]]) -> None:
        batch = [{"address": self.address, "protocol_port": p, **x} for p, x in members.items()]
        self.change("PUT", self.pools[protocol] + "/members", members=batch)

    def set_monitor(self, protocol: str, kind: str | None) -> None:
        pool = self.call("GET", self.pools[protocol])["pool"]
        self.change("DELETE", "healthmonitors/" + pool["healthmonitor_id"])
        if kind:
            body = monitor(kind) | {"pool_id": pool["id"]}
            self.change("POST", "healthmonitors", healthmonitor=body)

    def await_health(self, protocol: str, *wanted: str) -> None:
        """The statuses are those of the members in the order of their ports."""

        def statuses() -> tuple[str, ...]:
            members = self.call("GET", self.pools[protocol] + "/members?sort=protocol_port")
            return tuple(m["operating_status"] for m in members["members"])

        until(lambda: statuses() == wanted, 30)


class Trial:
    """One protocol of a load balancer. Each check leaves it with the members A and B."""

    def __init__(self, lb: Balancer, client: Client, protocol: str, b: Member) -> None:
        self.lb, self.client, self.protocol, self.b = lb, client, protocol, b
        self.kind = KINDS[protocol]

    def step(self, what: str) -> contextlib.AbstractContextManager[None]:
        return step(f"{self.protocol} to {self.client.address}: {what}")

    def expect(self, shares: dict[int, int]) -> None:
        with contextlib.ExitStack() as held:  # Open connections count for some algorithms.
            socks = (self.client.open(self.kind, FRONT) for _ in range(sum(shares.values())))
            answers = Counter(ask(held.enter_context(sock)) for sock in socks)
        assert answers == shares, answers

    def set_pool(self, **fields: object) -> None:
        self.lb.change("PUT", self.lb.pools[self.protocol], pool=fields)

    def spread(self) -> None:
        with self.step("members take turns"):
            until(lambda: self.client.once(self.kind, FRONT), 60)
            self.lb.await_health(self.protocol, "ONLINE", "ONLINE")
            self.expect({A: 10, B: 10})

    def weights(self) -> None:
        with self.step("weights count, and a backup gets nothing"):
            self.lb.set_members(self.protocol, {A: {"weight": 3}, B: {}, C: {"backup": True}})
            self.expect({A: 15, B: 5})
            self.lb.set_members(self.protocol, {A: {}, B: {}})

    def death(self) -> None:
        with self.step("a dead member is taken out, and returns"):
            self.b.stop()
            self.lb.await_health(self.protocol, "ONLINE", "ERROR")
            self.expect({A: 10})
            self.b.start()
            self.lb.await_health(self.protocol, "ONLINE", "ONLINE")

    def fewest(self) -> None:
        with self.step("LEAST_CONNECTIONS evens out the open connections"):
            self.lb.set_members(self.protocol, {C: {}})  # so that A and B have no UDP flows
            self.set_pool(lb_algorithm="LEAST_CONNECTIONS")
            self.lb.set_members(self.protocol, {A: {}, B: {}})
            self.expect({A: 5, B: 5})
            self.set_pool(lb_algorithm="ROUND_ROBIN")

    def sickness(self) -> None:
        with self.step("a member that fails its HTTP check gets nothing, even during reloads"):
            self.lb.set_monitor(self.protocol, "HTTP")
            self.b.http_status = 503
            self.lb.await_health(self.protocol, "ONLINE", "ERROR")
            with self.client.meanwhile(self.kind, FRONT) as answers:
                for weight in (2, 1):
                    self.lb.set_members(self.protocol, {A: {"weight": weight}, B: {}})
            assert set(answers) == {A}, Counter(answers)
        with self.step("until it is checked on another port"):
            elsewhere: dict[str, object] = {"monitor_address": self.lb.address, "monitor_port": C}
            self.lb.set_members(self.protocol, {A: {}, B: elsewhere})
            self.lb.await_health(self.protocol, "ONLINE", "ONLINE")
            self.lb.set_members(self.protocol, {A: {}, B: {}})
            self.lb.await_health(self.protocol, "ONLINE", "ERROR")
        with self.step("or not at all"):
            self.lb.set_monitor(self.protocol, None)
            self.lb.await_health(self.protocol, "NO_MONITOR", "NO_MONITOR")
            self.expect({A: 5, B: 5})
            self.b.http_status = 200

    def reloads(self) -> None:
        with self.step("no request fails and no connection drops while members come and go"):
            held = self.client.open(self.kind, FRONT)
            with held, self.client.meanwhile(self.kind, FRONT) as answers:
                first = ask(held)
                for ports in [(A, B, C), (A, B)] * 3:
                    self.lb.set_members(self.protocol, {p: {} for p in ports})
                    assert ask(held) == first
            assert set(answers) == {A, B, C}, Counter(answers)

    def persistence(self) -> None:
        with self.step("SOURCE_IP persistence holds, over reloads too"):
            self.set_pool(session_persistence={"type": "SOURCE_IP"})
            first = self.client.once(self.kind, FRONT)
            assert first
            self.expect({first: 10})
            # Without its table, a new haproxy would turn to the heavier member.
            self.lb.set_members(self.protocol, {A + B - first: {"weight": 256}, first: {}})
            self.expect({first: 10})
            self.lb.set_members(self.protocol, {A: {}, B: {}})
            self.set_pool(session_persistence=None)
            self.expect({A: 5, B: 5})
        with self.step("the SOURCE_IP algorithm keeps to one member"):
            self.set_pool(lb_algorithm="SOURCE_IP")
            self.expect({self.client.once(self.kind, FRONT) or 0: 10})
            self.set_pool(lb_algorithm="ROUND_ROBIN")

    def limit(self) -> None:
        with self.step("one connection too many gets no answer"):
            self.lb.set_members(self.protocol, {C: {}})  # a new member, which has no UDP flows
            self.lb.change(
                "PUT", self.lb.listeners[self.protocol], listener={"connection_limit": 2}
            )
            with contextlib.ExitStack() as held:
                socks = (held.enter_context(self.client.open(self.kind, FRONT)) for _ in range(3))
                assert [ask(sock) for sock in socks] == [C, C, None]
            self.lb.change(
                "PUT", self.lb.listeners[self.protocol], listener={"connection_limit": -1}
            )
            self.lb.set_members(self.protocol, {A: {}, B: {}})


class Rig:
    """A site with the members A, B and C on one host, and a second host to call from."""

    def __init__(self, site: Site) -> None:
        self.site = site
        for ethertype in ("IPv4", "IPv6"):
            rule = {"security_group_id": site.group.id, "direction": "ingress"}
            site.make("security_group_rule", ethertype=ethertype, **rule)
        self.server, self.caller = site.host(), site.host()
        self.b = self.members(self.server.address)

    def members(self, address: str) -> Member:
        members = {port: Member(self.server.netns, address, port) for port in (A, B, C)}
        for member in members.values():
            self.site.undo.callback(member.stop)
        return members[B]

    def balancer(self, subnet: Any, address: str) -> tuple[Balancer, Client]:
        with step("create a populated load balancer, to ACTIVE"):
            lb = Balancer(self.site, subnet, address, range(FRONT, FRONT + 1))
            assert lb.settled() == "ACTIVE"
        return lb, Client(self.caller.netns, lb.lb["vip_address"])

    def ipv4(self) -> None:
        lb, client = self.balancer(self.site.subnet, self.server.address)
        outside = Client(None, self.site.floating_ip(lb.lb["vip_port_id"]))
        for protocol in KINDS:
            Trial(lb, outside, protocol, self.b).spread()
            trial = Trial(lb, client, protocol, self.b)
            trial.weights()
            trial.death()
            if protocol == "UDP":
                lb.set_monitor(protocol, "TCP")
                trial.death()
            trial.fewest()
            trial.reloads()
            trial.sickness()
            trial.persistence()
            trial.limit()

    def ipv6(self) -> None:
        neutron = self.site.neutron
        subnet = neutron.create_subnet(  # It goes with its network, once the hosts have gone.
            network_id=self.site.network.id, ip_version=6, cidr=IPV6_CIDR, enable_dhcp=False
        )
        for host, address in ((self.caller, "fd77::c"), (self.server, "fd77::5")):
            neutron.update_port(
                host.port, fixed_ips=[*host.port.fixed_ips, {"ip_address": address}]
            )
            sh("ip", "-n", host.netns, "addr", "add", address + "/64", "dev", "eth0", "nodad")
        b = self.members(address)
        lb, client = self.balancer(subnet, address)
        for protocol in KINDS:
            trial = Trial(lb, client, protocol, b)
            trial.spread()
            trial.death()
            trial.sickness()
            trial.persistence()

    def many(self) -> None:
        site, ports = self.site, range(FRONT, FRONT + 5)

        def create(_: int) -> Balancer:
            lb = Balancer(site, site.subnet, self.server.address, ports)
            assert lb.settled() == "ACTIVE"
            return lb

        # A project's creates wait for one lock in Octavia, and one that waits for 50 s is a 503.
        with ThreadPoolExecutor(THREADS) as threads:
            with step("ten load balancers of ten listeners, to ACTIVE"):
                lbs = list(threads.map(create, range(10)))
            with step("all hundred listeners answer"):
                clients = [Client(self.caller.netns, lb.lb["vip_address"]) for lb in lbs]
                calls = [(c, k, p) for c in clients for k in KINDS.values() for p in ports]
                until(lambda: all(c.once(k, p) for c, k, p in calls))
            with step("change the members of one"):
                lbs[0].set_members("TCP", {C: {}})
            assert clients[0].once(SOCK_STREAM, FRONT) == C
            with step("delete the ten"):
                list(threads.map(Balancer.delete, lbs))


def main() -> None:
    checks = {"ipv4": Rig.ipv4, "ipv6": Rig.ipv6, "many": Rig.many}
    if not set(sys.argv[1:]) <= checks.keys():
        sys.exit(__doc__)
    with contextlib.ExitStack() as undo:
        rig = Rig(Site(undo))
        for name in sys.argv[1:] or checks:
            checks[name](rig)
    print("ok")


if __name__ == "__main__":
    main()
