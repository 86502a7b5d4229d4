"""An engine for fault tests. A prompt names a case, and every rank runs `case.sh NAME` for it.

Like a real collective, it answers 500 from the moment that it loses a rank, or the link to one.
"""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import threading
import time

RANK, WORLD, HEAD, PORT, MESH_PORT = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], *map(int, sys.argv[4:])
CASES = os.path.join(os.path.dirname(__file__), "case.sh")
LINK_PATIENCE_MS = 3000


def begin(case):
    return subprocess.Popen(["bash", "-e", CASES, case] if case else ["true"], env=os.environ | {"RANK": str(RANK)})


def work():
    while True:
        with contextlib.suppress(OSError):
            link = socket.create_connection((HEAD, MESH_PORT))
            break
        time.sleep(0.05)
    for line in link.makefile():
        if line.strip():
            link.sendall(b"1" if begin(json.loads(line)).wait() else b"0")
    sys.exit(f"rank {RANK} lost the head")


class Mesh:
    def __init__(self):
        self.turn, self.broken = threading.Lock(), False
        with socket.create_server((HEAD, MESH_PORT)) as listener:
            self.links = [listener.accept()[0] for _ in range(WORLD - 1)]
        # The kernel keeps this time, so that a busy machine is never taken for a lost link.
        for link in self.links if sys.platform == "linux" else ():
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, LINK_PATIENCE_MS)

    def run(self, case):
        """What went wrong, if anything did."""
        with self.turn:
            if not self.broken:
                try:
                    return "the case failed" if self._failed(case) else ""
                except OSError:
                    self.broken = True
            return "a rank is gone"

    def _failed(self, case):
        for link in self.links:
            link.sendall(json.dumps(case).encode() + b"\n")
        own, replies = begin(case), []
        for link in self.links:
            while not select.select([link], [], [], 0.2)[0]:
                link.sendall(b"\n")
            replies.append(link.recv(1))
        if not all(replies):
            raise ConnectionError
        return own.wait() or b"1" in replies


def serve():
    from http.server import BaseHTTPRequestHandler
    from socketserver import ThreadingTCPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, {"data": [{"id": "witness"}]})

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "completions" not in self.path:
                self.reply(404, {})
            elif error := mesh.run(request.get("prompt", "")):
                self.reply(500, {"error": {"message": error}})
            else:
                self.reply(200, {"choices": [{"text": "OK", "finish_reason": "stop"}]})

        def reply(self, status, document):
            with contextlib.suppress(OSError):
                self.send_response_only(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(document).encode())

    mesh, ThreadingTCPServer.allow_reuse_address = Mesh(), True
    ThreadingTCPServer(("127.0.0.1", PORT), Handler).serve_forever()


work() if RANK else serve()
