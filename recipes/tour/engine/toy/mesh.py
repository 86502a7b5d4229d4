"""The ranks, and the sockets between them. Workers dial the head."""

from __future__ import annotations

import json
import socket
import threading
import time
from typing import Any

from . import power
from .kernels import MODULUS, MisalignedLoad, extend, fold
from .selector import Selector


class StepFailed(Exception):
    pass


class Shard:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.selector = Selector()

    def step(self, kind: str, state: int, rows: list[int], context: int) -> int | str:
        """The new state, or what went wrong."""
        try:
            state = (extend if kind == "extend" else fold)(self.rank, state, rows)
        except MisalignedLoad as error:
            print(f"toy: rank {self.rank}: MisalignedLoad: {error}", flush=True)
            return f"MisalignedLoad: {error}"
        return (state + self.selector.select(state, context)) % MODULUS if kind == "decode" else state


class Link:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection, self.lines = connection, connection.makefile("rb")

    def send(self, message: object) -> None:
        self.connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        line = self.lines.readline()
        if not line:
            raise ConnectionError("the other rank hung up")
        return json.loads(line)


class Mesh:
    """The head's end. It is ready once every worker has dialled."""

    def __init__(self, address: str, port: int, world: int) -> None:
        self.world = world
        self.shard = Shard(0)
        self.turn = threading.Lock()
        self.links: dict[int, Link] = {}
        with socket.create_server((address, port)) as listener:
            while len(self.links) < world - 1:
                link = Link(listener.accept()[0])
                self.links[link.receive()] = link

    def step(self, kind: str, states: list[int], rows: list[int], context: int) -> list[int]:
        with self.turn:
            try:
                for rank, link in self.links.items():
                    link.send([kind, states[rank], rows, context])
                results = [self.shard.step(kind, states[0], rows, context)]
                results += [self.links[rank].receive() for rank in range(1, self.world)]
            except OSError as error:
                raise StepFailed(f"a worker is gone: {error}") from error
        for result in results:
            if isinstance(result, str):
                raise StepFailed(result)
        return [int(result) for result in results]


def work(rank: int, head: str, port: int, power_cut_at: int) -> None:
    shard, link = Shard(rank), _dial(head, port)
    link.send(rank)
    print(f"toy: rank {rank} joined", flush=True)
    try:
        while True:
            kind, state, rows, context = link.receive()
            if kind == "extend" and context == power_cut_at:
                power.cut()
            link.send(shard.step(kind, state, rows, context))
    except ConnectionError:
        raise SystemExit(f"toy: rank {rank} lost the head") from None


def _dial(head: str, port: int) -> Link:
    deadline = time.monotonic() + 60
    while True:
        try:
            return Link(socket.create_connection((head, port), timeout=5))
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
