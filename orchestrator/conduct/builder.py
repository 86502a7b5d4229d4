"""One node's build of one arm: reused, made and proven, or copied from the head."""

import hashlib
import json
import re
from functools import partial

from sparkqual.orchestrator.agent.wire import Opening, Stat
from sparkqual.orchestrator.conduct.attempts import Attempts, Work
from sparkqual.orchestrator.conduct.deployment import PARCEL, Workshop
from sparkqual.orchestrator.conduct.excerpt import excerpt, tail
from sparkqual.orchestrator.conduct.freshness import assess, weigh_files
from sparkqual.orchestrator.conduct.images import Images
from sparkqual.orchestrator.conduct.jobs import found, run_job
from sparkqual.orchestrator.conduct.readiness import is_waking
from sparkqual.orchestrator.conduct.shipping import ship
from sparkqual.orchestrator.evidence.build import Artifact, Build, BuildStatus
from sparkqual.orchestrator.evidence.timeline import Note, Phase, Role
from sparkqual.orchestrator.source.globs import idle, select
from sparkqual.orchestrator.spec.recipe import BuildSpec, Image


class Builder:
    """Each method takes the proof of the source, and returns it completed."""

    def __init__(self, attempts: Attempts, shop: Workshop, spec: BuildSpec) -> None:
        self._attempts, self._shop, self._spec = attempts, shop, spec
        context, hold = attempts.context, shop.hold
        scope = context.scope(attempts.arm, hold.name)
        self._command = context.command(scope, spec.run)
        self._files = [each for each in spec.artifacts if isinstance(each, str)]
        self._tags = [scope.text(each.image) for each in spec.artifacts if isinstance(each, Image)]
        waking = partial(is_waking, context.journal, hold.name, context.plan.hosts.recovery)
        self._images = Images(context, attempts.arm, hold, waking)

    async def reuse(self, source: Build) -> Build | None:
        key = self._key(source)
        if not (proof := await self._shop.ask("shelved", key=key)):
            return None
        artifacts = tuple(map(Artifact.model_validate, proof["artifacts"]))
        for image in (each for each in artifacts if each.image):
            if not await self._images.restore(image.path, image.sha256):
                return None
        if not await self._shop.ask("restore", key=key) or not await self.holds(artifacts):
            return None
        self._pin(key)
        return _with(source, status=BuildStatus.REUSED, key=key, artifacts=artifacts, must_log=self._spec.must_log)

    async def holds(self, artifacts: tuple[Artifact, ...]) -> bool:
        """Whether the node has these artifacts now, and no others."""
        files, _ = await self._shop.ask("artifacts", patterns=self._files)
        present = {path: file["sha256"] for path, file in files.items()}
        present |= {tag: await self._images.content(tag) for tag in self._tags}
        return present == {each.path: each.sha256 for each in artifacts}

    async def build(self, source: Build, job: str, *, rejoin: bool) -> Build:
        shop, spec, key = self._shop, self._spec, self._key(source)
        for tag in () if rejoin else self._tags:
            await self._images.untag(tag)
        settings = self._settings(source)
        opening: Opening = await shop.ask(
            "open", job=job, key=key, settings=settings, keep=spec.keep, artifacts=self._files
        )
        self._attempts.enter(Work(Phase.BUILD), [shop.hold.name])
        ran = await run_job(self._attempts, shop.hold, job, self._command, Role.BUILD, timeout=spec.timeout)
        build = _with(source, key=key, log=ran.log, seconds=ran.status["seconds"], wiped=opening["wiped"])
        if code := ran.status["exit"]:
            build = _with(build, status=BuildStatus.FAILED, reason=f"the build exited with {code}")
        elif code is None:
            build = _with(build, status=BuildStatus.FAILED, reason=f"the build timed out after {spec.timeout:g} s")
        else:
            build = await self._proven(build, job, opening)
        # A build that died on a signal was cut short too, and may have left half an object.
        if code is not None and code < 128:
            verified = {each.path: each.sha256 for each in build.artifacts} if build.status.proven else None
            proof = build.model_dump(mode="json", include={"artifacts"})
            await shop.ask(
                "close",
                key=key,
                succeeded=code == 0,
                verified=verified,
                proof=proof,
                pinned=self._attempts.context.pinned,
            )
        if not build.status.proven:
            return _with(build, excerpt=excerpt(tail(ran.mirror.path)))
        for image in (each for each in build.artifacts if each.image):
            await self._images.shelve(image.path, image.sha256)
        self._pin(key)
        return build

    async def copy(self, source: Build, head: "Builder", built: Build) -> Build:
        files = [each.path for each in built.artifacts if not each.image]
        await self._shop.ask("bare", spare=files)
        theirs: dict[str, Stat] = (await head._shop.ask("artifacts", patterns=self._files))[0]
        ours: dict[str, Stat] = (await self._shop.ask("artifacts", patterns=self._files))[0]
        sent = source.sent_bytes
        for path, file in theirs.items():
            if path in files and (path not in ours or _content(ours[path]) != _content(file)):
                for offset in range(0, 1 if file["link"] else file["size"] or 1, PARCEL):
                    data = (
                        b""
                        if file["link"]
                        else (await head._shop.exchange("read", path=path, offset=offset, size=PARCEL))[1]
                    )
                    await self._shop.ask("write", data, path=path, offset=offset, mode=file["mode"], link=file["link"])
                    sent += len(data)
        for image in (each for each in built.artifacts if each.image):
            if not await self._images.restore(image.path, image.sha256):
                await self._fetch(image, head)
        if not await self.holds(built.artifacts):
            reason = "its copy of the artifacts differs from the head's"
            return _with(source, status=BuildStatus.UNCONFIRMED, reason=reason)
        return _with(source, status=BuildStatus.COPIED, artifacts=built.artifacts, sent_bytes=sent)

    async def _fetch(self, image: Artifact, head: "Builder") -> None:
        context, arm = self._attempts.context, self._attempts.arm
        address = context.scope(arm, context.head).node.address
        if not await ship(image.path, head._images, self._images, address, self._spec.timeout):
            rank = context.plan.outline.rank(self._shop.hold.name)
            text = f"rank {rank} cannot reach the head's `address`, so its image went through the controller"
            context.journal.add(Note(arm=arm, text=text))
        if await self._images.content(image.path) == image.sha256:
            await self._images.shelve(image.path, image.sha256)

    async def _proven(self, build: Build, job: str, opening: Opening) -> Build:
        files, missing = await self._shop.ask("artifacts", patterns=self._files)
        artifacts = weigh_files(opening, files)
        for tag in self._tags:
            if content := await self._images.content(tag):
                artifacts += (Artifact(path=tag, sha256=content, image=True),)
            else:
                missing.append(f"image {tag}")
        required = self._spec.must_log
        logged = await found(self._shop.hold, job, {line: re.escape(line) for line in required})
        unlogged = [each for each in required if each not in logged]
        outlets = await self._shop.ask("outlets", keep=self._spec.keep, artifacts=list(files))
        status, reason = assess(artifacts, opening["verified"], missing, unlogged, outlets)
        must_log = tuple(line for line in required if line in logged)
        return _with(build, status=status, reason=reason, artifacts=artifacts, must_log=must_log)

    def _settings(self, source: Build) -> str:
        """All that kept files may remember, the source aside."""
        env = dict(self._command["env"])
        for secret in self._attempts.context.secrets.values():  # What stands around one is an input like any other.
            env = {name: value.replace(secret, "\0") for name, value in env.items()}
        machine = self._attempts.context.journal.machines[source.node]
        inputs = [each.sha256 for each in source.inputs]
        return _digest(self._command["run"], env, self._spec.keep, inputs, machine.os, machine.arch)

    def _key(self, source: Build) -> str:
        files: object = source.tree
        if self._spec.inputs and source.tree:
            entries = self._attempts.context.store.entries(source.tree)
            # A glob that matches nothing may be a misspelling of the very file that the arm changes.
            if not idle(entries, self._spec.inputs):
                files = [(path, entries[path]) for path in select(entries, self._spec.inputs)] or source.tree
        return _digest(self._settings(source), files, self._files, self._tags, self._spec.must_log)

    def _pin(self, key: str) -> None:
        context = self._attempts.context
        if context.options.preflight and context.plan.arm(self._attempts.arm).needs == "all":
            context.pinned.append(key)


def _with(build: Build, **changes: object) -> Build:
    return build.model_copy(update=changes)


def _content(file: Stat) -> tuple[object, ...]:
    return file["sha256"], file["link"], file["mode"] & 0o111


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
