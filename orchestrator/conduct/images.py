"""Container images on a node: known by their content, since tags move and ids differ between storage drivers."""

import asyncio
import hashlib
import json
import os
import shlex

from sparkqual.orchestrator.agent.wire import Command
from sparkqual.orchestrator.cluster.hold import Hold
from sparkqual.orchestrator.conduct.context import Context
from sparkqual.orchestrator.conduct.jobs import chore

_EITHER = "$(docker info >/dev/null 2>&1 && echo docker || echo podman)"
_SHELF = "localhost/sparkqual-shelf"
_SHELVED = 8
_BEHAVIOUR = ("Entrypoint", "Cmd", "Env", "User", "WorkingDir")

_OFFER = """
import os, socket, sys
server = socket.create_server(("", 0))
server.settimeout(60)
print(server.getsockname()[1], flush=True)
while True:
    peer, _ = server.accept()
    peer.settimeout(5)
    try:
        if peer.recv(64).strip().decode(errors="replace") == os.environ["SPARKQUAL_TOKEN"]:
            break
    except OSError:
        pass
peer.setblocking(True)
os.dup2(peer.fileno(), 1)
os.execvp("bash", ["bash", "-c", sys.argv[1]])
"""
"""Serves a command's output once, to whoever knows the token. Nothing is written to disk on the way."""
_UNREACHABLE = 75


class Images:
    def __init__(self, context: Context, arm: str, hold: Hold) -> None:
        self._context, self._hold = context, hold
        self._scope = context.scope(arm, hold.name)
        self._tool = context.plan.recipe.containers or _EITHER

    async def content(self, image: str) -> str | None:
        """A digest of the image's layers and of the settings that it runs with. None if the node lacks it."""
        code, output = await chore(self._hold, self._command(f"image inspect {shlex.quote(image)} 2>/dev/null"), 300)
        try:
            described = json.loads(output)[0]
            config = {key: (described.get("Config") or {}).get(key) or None for key in _BEHAVIOUR}
            content = json.dumps([described["RootFS"]["Layers"], config])
        except (ValueError, LookupError):
            return None
        return hashlib.sha256(content.encode()).hexdigest() if code == 0 else None

    async def untag(self, image: str) -> None:
        """An image has no mtime, so a build proves itself by bringing back a tag that was taken away."""
        if content := await self.content(image):
            await self.shelve(image, content)  # Its layers are the build's cache.
            await chore(self._hold, self._command(f"rmi {shlex.quote(image)}"), 300)

    async def shelve(self, image: str, content: str) -> None:
        await chore(self._hold, self._command(f"tag {shlex.quote(image)} {_SHELF}:{content}"))
        _, listed = await chore(self._hold, self._command(f"images --format '{{{{.Tag}}}}' {_SHELF} 2>/dev/null"))
        for old in [tag for tag in listed.decode().split() if len(tag) == 64 and tag != content][_SHELVED:]:
            await chore(self._hold, self._command(f"rmi {_SHELF}:{old}"), 300)

    async def restore(self, image: str, content: str) -> bool:
        if await self.content(image) == content:
            return True
        await chore(self._hold, self._command(f"tag {_SHELF}:{content} {shlex.quote(image)}"))
        return await self.content(image) == content

    async def fetch(self, head: "Images", image: str, timeout: float) -> str:
        """Load an image from the head: directly if this node can reach it, and else through the controller."""
        address = self._scope.nodes[0].address
        code, output = await self._transfer(head, image, timeout, address)
        if code == _UNREACHABLE:
            code, output = await self._transfer(head, image, timeout, None)
        return "" if code == 0 else output.decode(errors="replace").strip()[-300:] or "the transfer failed"

    async def _transfer(
        self, head: "Images", image: str, timeout: float, address: str | None
    ) -> tuple[int | None, bytes]:
        token, job = os.urandom(16).hex(), f"offer-{os.urandom(8).hex()}"
        save = head._command(f"save {shlex.quote(image)}")
        offer: Command = {**save, "run": shlex.join(["python3", "-c", _OFFER, save["run"]])}
        offer["env"] = offer["env"] | {"SPARKQUAL_TOKEN": token}
        await head._hold.ask("start", job=job, command=offer, timeout=timeout)
        while not (printed := (await head._hold.exchange("read", log=job, offset=0, size=1000))[1]).endswith(b"\n"):
            await asyncio.sleep(0.05)
        if not printed.split()[0].isdigit():
            return 1, printed
        port, relay = int(printed.split()[0]), None
        if address is None:
            near = await head._hold.node.forward("127.0.0.1", port)
            relay = await self._hold.node.connection.forward_remote_port("127.0.0.1", 0, "127.0.0.1", near)
            address, port = "127.0.0.1", relay.get_port()
        load, door = self._command("load <&3"), shlex.quote(f"/dev/tcp/{address}/{port}")
        knock = f"timeout 10 bash -c ': <>\"$0\"' {door} || exit {_UNREACHABLE}"
        load["run"] = f'{knock}\nexec 3<>{door}\necho "$SPARKQUAL_TOKEN" >&3\n{load["run"]}'
        load["env"] = load["env"] | {"SPARKQUAL_TOKEN": token}
        try:
            return await chore(self._hold, load, timeout)
        finally:
            if relay:
                relay.close()

    def _command(self, arguments: str) -> Command:
        command = self._context.command(self._scope, self._tool)
        return {**command, "run": f"{command['run']} {arguments}"}
