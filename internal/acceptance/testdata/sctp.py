"""With no argument, answers "sctp" on port 3868. With an address and a port, prints the answer there."""

import socket
import sys
import time


def sctp():
    return socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_SCTP)


if len(sys.argv) == 1:
    server = sctp()
    server.bind(("", 3868))
    server.listen()
    while True:
        with server.accept()[0] as connection:
            connection.sendall(b"sctp")

for _ in range(20):
    with sctp() as client:
        client.settimeout(8)
        try:
            client.connect((sys.argv[1], int(sys.argv[2])))
            print(client.recv(16).decode())
            sys.exit()
        except OSError as error:
            last = error
            time.sleep(2)
sys.exit(last)
