"""How the HTTP client reaches an engine."""

import asyncio
from collections.abc import Awaitable, Callable

import aiohttp
from aiohttp.client_proto import ResponseHandler

Dial = Callable[[asyncio.Protocol], Awaitable[None]]
"""Connects a protocol to the engine, or raises `OSError`. Any other error is not the engine's, and passes through."""


def connector(dial: Dial | None) -> aiohttp.BaseConnector:
    """A connection for each request: one that the engine had just closed as idle would look like a failure."""
    return _Dialled(dial) if dial else aiohttp.TCPConnector(limit=0, force_close=True)


class _Dialled(aiohttp.BaseConnector):
    def __init__(self, dial: Dial) -> None:
        super().__init__(limit=0, force_close=True)
        self._dial = dial

    async def _create_connection(self, req: aiohttp.ClientRequest, traces: object, timeout: object) -> ResponseHandler:
        protocol = ResponseHandler(asyncio.get_running_loop())
        await self._dial(protocol)
        if not protocol.is_connected():  # As docker-proxy does while an engine starts. aiohttp 3.11 would assert.
            raise ConnectionResetError("closed as soon as it was accepted")
        return protocol
