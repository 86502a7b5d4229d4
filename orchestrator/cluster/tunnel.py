"""A TCP connection that sshd makes for us, handed to a protocol with no socket of our own in between.

A forwarded port would cost every token two more system calls. Its listener also queues only 100 connections, so
streams beyond those would wait a second for TCP to try again, and that would pass for the engine's latency.
"""

import asyncio

import asyncssh

ALLOW = "set `AllowTcpForwarding yes` in its sshd_config, and drop any `PermitOpen`, or `restrict` on the key"


async def open_tunnel(link: asyncssh.SSHClientConnection, host: str, port: int, protocol: asyncio.Protocol) -> None:
    """Fails with `OSError`, as a socket would, and with `PermissionError` if sshd forbids it."""
    tunnel = _Tunnel(protocol)
    # sshd goes on connecting when we give up. What it opens then must still be closed, and a failure is no news.
    opening = asyncio.create_task(link.create_connection(lambda: tunnel, host, port))
    opening.add_done_callback(lambda task: task.cancelled() or task.exception())
    try:
        await asyncio.wait([opening])
        opening.result()
    except BaseException as error:
        tunnel.close()
        if isinstance(error, asyncssh.ChannelOpenError) and error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
            raise PermissionError(error.reason) from error
        if isinstance(error, asyncssh.Error):
            raise ConnectionError(error.reason) from error
        raise


class _Tunnel(asyncssh.SSHTCPSession[bytes], asyncio.Transport):
    """A session to the SSH channel on one side, and a transport to the protocol on the other."""

    def __init__(self, protocol: asyncio.Protocol) -> None:
        asyncio.Transport.__init__(self)
        self._protocol = protocol
        self._channel: asyncssh.SSHTCPChannel[bytes] | None = None
        self._closed = False

    def connection_made(self, chan: asyncssh.SSHTCPChannel[bytes]) -> None:
        if self._closed:
            return chan.abort()
        self._channel = chan
        return self._protocol.connection_made(self)

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        self._protocol.data_received(data)

    def eof_received(self) -> bool:
        self.close()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._channel and not self._channel.is_closing():
            self._channel.write(bytes(data))

    def get_write_buffer_size(self) -> int:
        return self._channel.get_write_buffer_size() if self._channel else 0

    def pause_reading(self) -> None:
        if self._channel:
            self._channel.pause_reading()

    def resume_reading(self) -> None:
        if self._channel:
            self._channel.resume_reading()

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        """The protocol hears at once: a silent node would never confirm it."""
        channel, self._channel, self._closed = self._channel, None, True
        if channel:
            channel.abort()
            asyncio.get_running_loop().call_soon(self._protocol.connection_lost, None)

    abort = close
