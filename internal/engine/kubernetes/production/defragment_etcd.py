"""Defragments this master's etcd member, if most of its file is free and the others can serve."""

from __future__ import annotations

import base64
import json
import ssl
import urllib.request
from typing import Any

OWN = "https://127.0.0.1:2379"
PKI = "/etc/kubernetes/pki/etcd/"
LEAST_GAIN = 32 << 20
LOCK = base64.b64encode(b"bay-defragment").decode()
PATIENCE_SECONDS = 600
# A user's CA may be an intermediate, or lack what Python's strict mode wants.
PARTIAL_CHAIN = ssl.VerifyFlags(0x80000)


def ask(path: str, question: dict[str, Any], member: str = OWN) -> Any:
    context = ssl.create_default_context(cafile=PKI + "ca.crt")
    context.verify_flags = PARTIAL_CHAIN
    context.load_cert_chain(PKI + "healthcheck-client.crt", PKI + "healthcheck-client.key")
    direct = urllib.request.ProxyHandler({})
    opener = urllib.request.build_opener(direct, urllib.request.HTTPSHandler(context=context))
    with opener.open(f"{member}/v3/{path}", json.dumps(question).encode(), PATIENCE_SECONDS) as got:
        return json.load(got)


def defragment(size: int) -> None:
    ask("maintenance/defragment", {})
    print(f"defragmented {size} bytes to {ask('maintenance/status', {})['dbSize']}")


def main() -> None:
    status = ask("maintenance/status", {})
    size, used = int(status["dbSize"]), int(status["dbSizeInUse"])
    alarms = ask("maintenance/alarm", {"action": "GET"}).get("alarms", [])
    full = [alarm for alarm in alarms if alarm["alarm"] == "NOSPACE"]
    if size - used < max(LEAST_GAIN, 0 if full else used):
        print(f"{used} of {size} bytes are in use, so there is little to gain")
    elif full:
        # A full etcd grants no lease, and has no writes to hold up.
        defragment(size)
        for alarm in full:
            if alarm["memberID"] == status["header"]["member_id"]:
                ask("maintenance/alarm", {**alarm, "action": "DEACTIVATE"})
    else:
        # A member answers nobody meanwhile, so they take turns, and only while all are healthy.
        lease = ask("lease/grant", {"TTL": 2 * PATIENCE_SECONDS})["ID"]
        try:
            ask("lock/lock", {"name": LOCK, "lease": lease})
            for member in ask("cluster/member/list", {})["members"]:
                ask("kv/range", {"key": LOCK}, member["clientURLs"][0])
            defragment(size)
        finally:
            ask("lease/revoke", {"ID": lease})


if __name__ == "__main__":
    main()
