"""Waits until a DNS server has an address for a name. Cloud images have no dig.

Usage: wait_for_dns.py SERVER NAME SECONDS
"""

import socket
import struct
import sys
import time

QUERY_ID = 0xBA11
RECURSION_DESIRED = 0x0100
RESPONSE_CODE = 0x000F
TYPE_A = CLASS_IN = 1


def answers(server: str, name: str) -> bool:
    query = struct.pack("!6H", QUERY_ID, RECURSION_DESIRED, 1, 0, 0, 0)
    for part in name.encode().split(b"."):
        query += bytes([len(part)]) + part
    query += struct.pack("!B2H", 0, TYPE_A, CLASS_IN)
    # A new socket each time: connection tracking remembers where the last one failed.
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as connection:
        connection.settimeout(1)
        try:
            connection.connect((server, 53))
            connection.send(query)
            reply_id, flags, _, count = struct.unpack_from("!4H", connection.recv(512))
        except (OSError, struct.error):
            return False
    return bool(reply_id == QUERY_ID and flags & RESPONSE_CODE == 0 and count > 0)


def main(server: str, name: str, seconds: str) -> int:
    deadline = time.monotonic() + int(seconds)
    while not answers(server, name):
        if time.monotonic() > deadline:
            return 1
        time.sleep(0.5)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
