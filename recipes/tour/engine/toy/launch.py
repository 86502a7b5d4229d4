"""Starts one rank of the toy engine."""

import argparse

from .mesh import Mesh, work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rank", type=int, default=0)
    parser.add_argument("--world", type=int, default=1)
    parser.add_argument("--head", default="127.0.0.1", help="the address at which workers dial rank 0")
    parser.add_argument("--mesh-port", type=int, required=True)
    parser.add_argument("--port", type=int, required=True, help="of the API, on the head's loopback")
    parser.add_argument("--power-cut-at", type=int, default=0, help="a prompt length at which the last rank reboots")
    args = parser.parse_args()
    if args.rank:
        work(args.rank, args.head, args.mesh_port, args.power_cut_at if args.rank == args.world - 1 else 0)
        return

    from .model import Model  # Workers start sooner without the HTTP server.
    from .server import Server

    server = Server(args.port, Model(Mesh(args.head, args.mesh_port, args.world)))
    print(f"toy: serving on {args.world} ranks. This is a toy, not a language model.", flush=True)
    server.serve_forever()
