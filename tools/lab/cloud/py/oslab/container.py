"""A server that is a systemd-nspawn container. Its volumes change only at its next start."""

import contextlib
import itertools
import os
import signal
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oslab import loop, plumbing
from oslab.guest import SERIAL_LENGTH, Guest, mtu_of
from oslab.plumbing import sh

POWER_BUTTON = signal.SIGRTMIN + 4  # asks systemd to power off


def children(pid: int) -> list[int]:
    found = subprocess.run(["pgrep", "-P", str(pid)], stdout=subprocess.PIPE, check=False)
    return [int(word) for word in found.stdout.split()]


class Container(Guest):
    boots = True
    config_drive = "upper/var/lib/cloud/seed/config_drive"

    @property
    def netns(self) -> str:
        return "vm-" + self.uuid

    def start(self, vifs: Iterable[Any]) -> None:
        if self.running():
            return
        plumbing.add_netns(self.netns)
        for vif in vifs:
            self.plug(vif)
        spec = self.spec
        boot = ["/opt/lab/guest", self.uuid, str(self.dir), spec["rootfs"], spec["preload"]]
        with contextlib.ExitStack() as files:
            # The supervisor inherits the loop devices, so they last as long as it does.
            held, disks = [], []
            for name, volume in spec.get("volumes", {}).items():
                held.append(files.enter_context(loop.device(Path(volume["path"]))))
                number = os.fstat(held[-1]).st_rdev
                serial = volume["volume_id"][:SERIAL_LENGTH]
                disks.append(f"{name}:{os.major(number)}:{os.minor(number)}:{serial}")
            self.launch(["unshare", "--mount", "--propagation=slave", *boot, " ".join(disks)], held)

    def plug(self, vif: Any) -> None:
        devices = self.spec.get("devices", {})
        if vif["id"] not in devices:
            names = (f"eth{n}" for n in itertools.count())
            devices[vif["id"]] = next(name for name in names if name not in devices.values())
            self.save(devices=devices)
        plumbing.plug(self.netns, devices[vif["id"]], vif["id"], vif["address"], mtu_of(vif))

    def unplug(self, port_id: str) -> None:
        plumbing.unplug(port_id)
        super().unplug(port_id)

    def stop(self, grace: float = 0) -> None:
        self._signal_until_gone(POWER_BUTTON, grace)
        self._signal_until_gone(signal.SIGKILL, 30)
        for group in Path("/sys/fs/cgroup").glob("*/oslab/" + self.uuid):
            sh("find", group, "-depth", "-type", "d", "-delete", check=False)
        for port_id in self.spec.get("devices", {}):
            plumbing.unplug(port_id)
        # Addresses and firewall rules would otherwise survive a power cycle.
        plumbing.del_netns(self.netns)

    def _signal_until_gone(self, number: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        told: set[int] = set()
        while (pid := self.supervisor()) and time.monotonic() < deadline:
            for init in {p for nspawn in children(pid) for p in children(nspawn)} - told:
                told.add(init)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(init, number)
            time.sleep(0.2)
