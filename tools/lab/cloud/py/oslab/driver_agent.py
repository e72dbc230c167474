"""Octavia's driver agent, with a thread for each request in place of a process.

A new process connects to the database and compiles its queries again, which takes half a second.
The ovn provider makes twenty requests for each member of a large load balancer.
"""

import socketserver

from octavia.api.drivers.driver_agent import driver_listener
from octavia.cmd import driver_agent

if __name__ == "__main__":
    driver_listener.ForkingUDSServer = socketserver.ThreadingUnixStreamServer
    driver_agent.main()
