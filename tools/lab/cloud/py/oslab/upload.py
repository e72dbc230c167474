"""Registers server images with Glance, and "noop", which boots nothing. Safe to run again.

Usage: python3 -m oslab.upload FOLDER NAME...
"""

import sys
from pathlib import Path

import openstack


def properties(image: Path) -> dict[str, str]:
    """Glance holds no real data: these tell the compute driver where the files are."""
    parts = (image / "rootfs", image / "preload", image / "machine")
    return {"lab_" + part.name: str(part) for part in parts if Path(f"/host{part}").is_dir()}


def main(folder: str, *names: str) -> None:
    glance = openstack.connect("lab-admin").image
    present = {image.name for image in glance.images(visibility="public", status="active")}
    for name in {"noop", *names} - present:
        glance.create_image(
            name,
            data=bytes(1024),
            disk_format="raw",
            container_format="bare",
            visibility="public",
            meta=properties(Path(folder, name)),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
