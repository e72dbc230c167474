"""One server's files, ports and volumes. By itself it boots nothing, as with the image "noop"."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import eventlet

from oslab.plumbing import sh

SERIAL_LENGTH = 20  # virtio cuts a disk's serial number to this


def read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def write(path: Path, data: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())


def virtio_name(device: str) -> str:
    """Whatever bus a request named, the disk is virtio."""
    return "vd" + device.partition("/dev/")[2].partition("d")[2]


def mtu_of(vif: Any) -> int:
    return int(vif["network"].get_meta("mtu") or 1500)


class Guest:
    """Nothing is kept in memory, so a restart of nova-compute loses nothing."""

    boots = False
    config_drive = "config-drive"

    def __init__(self, instances: Path, uuid: str) -> None:
        self.uuid = uuid
        self.dir = instances / uuid
        self.pid_file = Path(f"/run/oslab/vm-{uuid}.pid")

    @property
    def spec(self) -> dict[str, Any]:
        return dict(json.loads(read(self.dir / "spec.json") or "{}"))

    def save(self, **changes: object) -> None:
        write(self.dir / "spec.new", json.dumps({**self.spec, **changes}))
        (self.dir / "spec.new").replace(self.dir / "spec.json")

    def console(self) -> str:
        return read(self.dir / "console.log")

    def write_config_drive(self, files: Iterable[tuple[str, str | bytes]]) -> None:
        for name, data in files:
            write(self.dir / self.config_drive / name, data)

    def launch(self, command: Sequence[str], descriptors: Sequence[int] = ()) -> None:
        """Start the supervisor, whose output is the console. Its arguments must have the UUID."""
        with (self.dir / "console.log").open("ab") as console:
            child = subprocess.Popen(
                ["setsid", *command],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=descriptors,
            )
        write(self.pid_file, str(child.pid))
        eventlet.spawn_n(child.wait)

    def supervisor(self) -> int | None:
        pid = read(self.pid_file).strip()
        return int(pid) if pid and self.uuid in read(Path("/proc", pid, "cmdline")) else None

    def running(self) -> bool:
        return bool(self.supervisor() if self.boots else self.spec.get("on"))

    def start(self, vifs: Iterable[Any]) -> None:
        self.save(on=True)

    def stop(self, grace: float = 0) -> None:
        self.save(on=False)

    def plug(self, vif: Any) -> None:
        """Give a running server a port."""

    def unplug(self, port_id: str) -> None:
        devices = self.spec.get("devices", {})
        if devices.pop(port_id, None):
            self.save(devices=devices)

    def attach(self, device: str, volume: dict[str, str]) -> None:
        self.save(volumes={**self.spec.get("volumes", {}), virtio_name(device): volume})

    def detach(self, device: str) -> None:
        volumes = self.spec.get("volumes", {})
        volumes.pop(virtio_name(device), None)
        self.save(volumes=volumes)

    def erase(self) -> None:
        # First, or a port that is deleted meanwhile would have the file written again.
        (self.dir / "spec.json").unlink(missing_ok=True)
        sh("rm", "-rf", "--one-file-system", self.dir)
