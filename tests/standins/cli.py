"""The command lines of `vllm`, `sglang` and `ray`, in front of the toy engine. It is copied into that package."""

import argparse
import signal
import sys
from pathlib import Path

from .mesh import Mesh, work
from .model import Model
from .server import Server

RAY_MESH = 6380


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # A container's first process gets no default action.
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--port", type=int)
    parser.add_argument("--tensor-parallel-size", "--tp-size", "-tp", "--world", dest="world", type=int, default=1)
    parser.add_argument("--node-rank", "--rank", type=int, default=0)
    parser.add_argument("--master-addr", "--dist-init-addr", "--address", "--master", dest="head", default="")
    parser.add_argument("--master-port", type=int, default=RAY_MESH)
    parser.add_argument("--node-ip-address")
    args, _ = parser.parse_known_args()
    head, _, port = args.head.partition(":")
    if Path(sys.argv[0]).name == "ray":
        print("Ray runtime started")
        if head:
            work(int(args.node_ip_address[-1]) - 1, head, RAY_MESH, 0)
        signal.pause()
    elif args.node_rank:
        work(args.node_rank, head, int(port or args.master_port), 0)
    else:
        Server(args.port, Model(Mesh("", int(port or args.master_port), args.world))).serve_forever()
