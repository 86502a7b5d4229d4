"""Running a recipe's command on a node, with its log kept in the record."""

import asyncio
import contextlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sparkqual.orchestrator.agent.wire import Command, Scan, Status
from sparkqual.orchestrator.cluster.hold import Hold, Interrupted
from sparkqual.orchestrator.cluster.node import DiskFull
from sparkqual.orchestrator.conduct.attempts import Attempts
from sparkqual.orchestrator.conduct.mirror import JOB_LIMIT, RANK_LIMIT, Mirror
from sparkqual.orchestrator.conduct.tasks import cancel, together
from sparkqual.orchestrator.evidence.timeline import IncidentKind, Job, Role

QUICK = 0.2
"""A job that ends within this is never followed."""


@dataclass(frozen=True)
class Finished:
    status: Status
    log: str
    mirror: Mirror


def announce(
    attempts: Attempts, hold: Hold, job: str, command: str, role: Role, check: str | None = None
) -> tuple[str, Mirror]:
    """Record a job, unless an earlier controller has. Returns its log's name and the means to fill it."""
    journal = attempts.context.journal
    log = f"{attempts.arm}/{check or role}.{hold.name}.{job}.log"
    if not any((each.id, each.log) == (job, log) for each in journal.of(Job, attempts.arm, check)):
        where = {"arm": attempts.arm, "attempt": attempts.number, "node": hold.name}
        journal.add(
            Job.model_validate(where | {"id": job, "role": role, "check": check, "command": command, "log": log})
        )
    limit = RANK_LIMIT if role is Role.RANK else JOB_LIMIT
    return log, Mirror(hold.node, job, journal.writer.log(log), journal.writer.mask, limit)


def stamped(attempts: Attempts, command: Command) -> Command:
    marks = {"SPARKQUAL_RUN": str(attempts.context.journal.writer.id), "SPARKQUAL_ATTEMPT": str(attempts.number)}
    return {**command, "env": command["env"] | marks}


async def run_job(
    attempts: Attempts,
    hold: Hold,
    job: str,
    command: Command,
    role: Role,
    *,
    timeout: float,
    check: str | None = None,
    collect: str | None = None,
) -> Finished:
    """Start a job, or rejoin the one that has this id. It ends by itself or by its timeout, or it is no result."""
    if attempts.context.journal.booted_since(hold.name, job):
        # Its files may have gone with the power, and a second run under its id would be spliced onto its log.
        raise Interrupted(IncidentKind.CONTROLLER)
    log, mirror = announce(attempts, hold, job, command["run"], role, check)
    if role is Role.BUILD:  # A controller that did not know of it would touch the source under it.
        await attempts.context.journal.writer.flush()
    following: list[asyncio.Task[None]] = []
    later = asyncio.get_running_loop().call_later(QUICK, lambda: following.append(asyncio.create_task(mirror.follow())))
    try:
        status: Status
        status, start = await hold.exchange(
            "run", job=job, command=stamped(attempts, command), timeout=timeout, collect=collect
        )
    finally:
        later.cancel()
        if following:
            await cancel(*following)
    await mirror.finish(status["size"], start)
    if status["killed"] not in (None, "timeout") or status["boot"] != hold.boot:
        raise Interrupted(IncidentKind.MEMORY if status["killed"] == "memory" else IncidentKind.CONTROLLER)
    if status["disk_full"]:
        mirror.path.unlink(missing_ok=True)
        await hold.ask("forget", job=job)
        raise DiskFull(hold.name)
    if mirror.size < status["size"] and mirror.whole:
        raise Interrupted  # The node rebooted as we read, and its disk had less than its memory.
    return Finished(status, log, mirror)


async def chore(hold: Hold, command: Command, timeout: float = 60) -> tuple[int | None, bytes]:
    """Run a command whose output is an answer rather than evidence. Returns its exit status and that output."""
    job = f"chore-{os.urandom(8).hex()}"
    status, output = await hold.exchange("run", job=job, command=command, timeout=timeout, watcher=True)
    while len(output) < status["size"] and (
        more := (await hold.exchange("read", log=job, offset=len(output), size=1 << 20))[1]
    ):
        output += more
    return status["exit"], output


async def found(hold: Hold, job: str, patterns: Mapping[str, str], offset: int = 0) -> set[str]:
    """Which of these patterns some line of a log matches. The node looks, since it has the log whole and unmasked."""
    names: set[str] = set()
    while wanted := {name: pattern for name, pattern in patterns.items() if name not in names}:
        scan: Scan = await hold.ask("scan", log=job, offset=offset, patterns=wanted)
        names.update(scan["tallies"])
        if not scan["more"]:
            break
        offset = scan["until"]
    return names


async def barrier(holds: Iterable[Hold]) -> None:
    """Rule 4: every node answers once more, in the same boot."""
    await together(hold.ask("ping") for hold in holds)


async def clear(holds: Iterable[Hold]) -> dict[Hold, list[str]]:
    """End everything of ours on these nodes. Returns what would not die. A lost hold is cleaned when it is retaken."""
    survivors: dict[Hold, list[str]] = {}

    async def one(hold: Hold) -> None:
        with contextlib.suppress(Interrupted):
            if left := await hold.ask("clear"):
                survivors[hold] = left

    await together(map(one, holds))
    return survivors
