"""Run a command behind a mock proxy that forwards nothing, and print the proxy's request lines as JSON.

It must be started in a new network namespace, so that no packet can leave the machine.

usage: unshare --map-root-user --net python3 network_sandbox.py COMMAND...
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1


def enable_loopback():
    with open("/proc/net/route") as routes:
        assert len(routes.readlines()) <= 1, "expected a new network namespace, which has no routes"
    with socket.socket() as control_socket:
        fcntl.ioctl(control_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def main():
    request_lines = []

    class RecordingHandler(StreamRequestHandler):
        def handle(self):
            request_lines.append(self.rfile.readline().decode().strip())

    enable_loopback()
    with ThreadingTCPServer(("127.0.0.1", 0), RecordingHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        proxy_url = f"http://127.0.0.1:{proxy.server_address[1]}"
        environment = os.environ | dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy_url)
        subprocess.run(sys.argv[1:], env=environment, stdout=sys.stderr, check=True)
        proxy.shutdown()
    print(json.dumps(request_lines))


if __name__ == "__main__":
    main()
