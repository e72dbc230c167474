"""The parts of a load balancer that should be at work once its pending change is made."""

from collections.abc import Iterable
from typing import Any


def kept(things: Iterable[Any]) -> list[Any]:
    return [t for t in things if t and t.provisioning_status not in ("PENDING_DELETE", "DELETED")]


def serving(lb: Any) -> list[Any]:
    return [x for x in kept(lb.listeners) if x.enabled and lb.enabled]


def members_of(pool: Any) -> list[Any]:
    return [m for m in kept(pool.members) if m.enabled and pool.enabled]


def monitor_of(pool: Any) -> Any:
    return next((m for m in kept([pool.health_monitor]) if m.enabled), None)


def reads_http(thing: Any) -> bool:
    return thing.protocol in ("HTTP", "TERMINATED_HTTPS")


def vips(lb: Any) -> list[Any]:
    return [lb.vip, *lb.additional_vips]
