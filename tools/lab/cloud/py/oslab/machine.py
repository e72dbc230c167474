"""A server that is a virtual machine: QEMU under software emulation, with virtio devices."""

import contextlib
import json
import os
import signal
import socket
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from oslab import plumbing
from oslab.guest import SERIAL_LENGTH, Guest, mtu_of, virtio_name
from oslab.plumbing import sh

KERNEL_ARGUMENTS = [
    "root=/dev/vda rw console=ttyS0 quiet",
    # Any other clock is a device, and emulating that takes most of a Go program's time.
    "clocksource=tsc tsc=reliable",
    # Go's runtime sets timers of microseconds, and each costs the emulator more than that.
    "highres=off",
    "mitigations=off init_on_alloc=0 nowatchdog audit=0",
    # Emulation is slow enough for systemd to give up on a unit.
    "systemd.default_timeout_start_sec=900",
]
START_SECONDS, UNPLUG_SECONDS = 60, 120


class Machine(Guest):
    boots = True

    @property
    def monitor(self) -> Path:
        return self.pid_file.with_suffix(".qmp")

    @contextlib.contextmanager
    def _replies(self, command: str, arguments: dict[str, Any]) -> Iterator[Iterator[Any]]:
        """Give QEMU a command, and yield what it says after it has taken that."""
        with socket.socket(socket.AF_UNIX) as qmp:
            qmp.settimeout(UNPLUG_SECONDS)
            qmp.connect(str(self.monitor))
            with qmp.makefile() as lines:
                messages = map(json.loads, lines)
                for request in ("qmp_capabilities", {}), (command, arguments):
                    text = json.dumps({"execute": request[0], "arguments": request[1]})
                    qmp.sendall(text.encode())
                    reply = next(m for m in messages if "return" in m or "error" in m)
                    if "error" in reply:
                        raise RuntimeError(f"{command}: {reply['error']['desc']}")
                yield messages

    def _tell(self, command: str, arguments: dict[str, Any] | None = None) -> None:
        with self._replies(command, arguments or {}):
            pass

    def _remove(self, device: str) -> None:
        """The guest's kernel must agree, as with libvirt."""
        with self._replies("device_del", {"id": device}) as events:
            next(e for e in events if e.get("data", {}).get("device") == device)

    def write_config_drive(self, files: Iterable[tuple[str, str | bytes]]) -> None:
        super().write_config_drive(files)
        iso = ("-J", "-r", "-V", "config-2", "-o", self.dir / "disk.config")
        sh("xorriso", "-as", "mkisofs", *iso, self.dir / self.config_drive)

    def _command(self) -> list[str]:
        spec, image = self.spec, "/host" + self.spec["machine"]
        disk = self.dir / "disk"
        if not disk.exists():
            backing = ("-F", "raw", "-b", image + "/disk")
            sh("qemu-img", "create", "-f", "qcow2", *backing, disk, f"{spec['disk_gib']}G")
        options = {
            "-machine": "pc",
            "-accel": "tcg,thread=multi",
            "-uuid": self.uuid,
            "-smbios": "type=1,manufacturer=OpenStack Foundation,product=OpenStack Nova",
            "-smp": spec["vcpus"],
            "-m": spec["memory_mib"],
            "-kernel": image + "/vmlinuz",
            "-initrd": image + "/initrd",
            "-append": " ".join(KERNEL_ARGUMENTS),
            "-blockdev": f"qcow2,node-name=vda,file.driver=file,file.filename={disk}"
            ",cache.no-flush=on,file.cache.no-flush=on",
            "-device": "virtio-blk-pci,drive=vda",
            "-cdrom": self.dir / "disk.config",
            "-display": "none",
            "-serial": "stdio",
            "-qmp": f"unix:{self.monitor},server,nowait",
        }
        # -nodefaults leaves out the user-mode network. -S waits for the other devices.
        fixed = ["qemu-system-x86_64", "-nodefaults", "-S", "-device", "virtio-rng-pci"]
        return fixed + [str(word) for option in options.items() for word in option]

    def start(self, vifs: Iterable[Any]) -> None:
        if self.running():
            return
        self.monitor.unlink(missing_ok=True)
        self.launch(self._command())
        deadline = time.monotonic() + START_SECONDS
        while not self.monitor.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
        for vif in vifs:
            self.plug(vif)
        for name, volume in sorted(self.spec.get("volumes", {}).items()):
            self._add_disk(name, volume)
        self._tell("cont")

    def plug(self, vif: Any) -> None:
        tap = plumbing.tap(vif["id"])
        self.save(devices={**self.spec.get("devices", {}), vif["id"]: tap})
        plumbing.plug_tap(vif["id"], mtu_of(vif))
        # Without vnet_hdr the guest completes its checksums, which the userspace datapath needs.
        backend = {"ifname": tap, "script": "no", "downscript": "no", "vnet_hdr": False}
        self._tell("netdev_add", {"type": "tap", "id": tap, **backend})
        card = {"netdev": tap, "mac": vif["address"], "host_mtu": mtu_of(vif), "romfile": ""}
        self._tell("device_add", {"driver": "virtio-net-pci", "id": tap, **card})

    def unplug(self, port_id: str) -> None:
        if self.running() and port_id in self.spec.get("devices", {}):
            self._remove(plumbing.tap(port_id))
            self._tell("netdev_del", {"id": plumbing.tap(port_id)})
        plumbing.unplug(port_id)
        super().unplug(port_id)

    def _add_disk(self, name: str, volume: dict[str, str]) -> None:
        file = {"driver": "file", "filename": volume["path"]}
        self._tell("blockdev-add", {"driver": "raw", "node-name": name, "file": file})
        disk = {"drive": name, "serial": volume["volume_id"][:SERIAL_LENGTH]}
        self._tell("device_add", {"driver": "virtio-blk-pci", "id": name, **disk})

    def attach(self, device: str, volume: dict[str, str]) -> None:
        super().attach(device, volume)
        if self.running():
            self._add_disk(virtio_name(device), volume)

    def detach(self, device: str) -> None:
        if self.running():
            self._remove(virtio_name(device))
            self._tell("blockdev-del", {"node-name": virtio_name(device)})
        super().detach(device)

    def stop(self, grace: float = 0) -> None:
        deadline = time.monotonic() + grace
        if grace and self.running():
            self._tell("system_powerdown")
        while pid := self.supervisor():
            if time.monotonic() >= deadline:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.2)
        for port_id in self.spec.get("devices", {}):
            plumbing.unplug(port_id)
