"""Nodes that stay ours between runs: under `--keep-up`, or because a controller died."""

import time
from collections.abc import Iterator

from sparkqual.orchestrator.cluster.cluster import Session, connected
from sparkqual.orchestrator.conduct.context import Context
from sparkqual.orchestrator.conduct.handover import Handover, Kept
from sparkqual.orchestrator.conduct.journal import Journal
from sparkqual.orchestrator.conduct.salvage import fired_while_kept
from sparkqual.orchestrator.conduct.tasks import together
from sparkqual.orchestrator.conduct.vacating import Vacating
from sparkqual.orchestrator.evidence.run import State
from sparkqual.orchestrator.evidence.timeline import Note
from sparkqual.orchestrator.plan.plan import Plan
from sparkqual.orchestrator.record.record import Record
from sparkqual.orchestrator.spec.hosts import Hosts


async def inherit(record: Record, plan: Plan, own: Handover, journal: Journal) -> Handover:
    """Take over the session of an engine kept up on this very cluster, and end one that is only in the way."""
    for number, stored, earlier in kept_up(record):
        theirs = Handover.model_validate_json(stored)
        if not _places(earlier.hosts) & _places(plan.hosts) or not record.claim_handover(number, stored):
            continue
        if _places(earlier.hosts) == _places(plan.hosts) and _terms(earlier.hosts) == _terms(plan.hosts):
            return own.model_copy(update={"session": theirs.session, "epoch": theirs.epoch + 1, "kept": theirs.kept})
        for news in await vacate(record, number, theirs):
            journal.add(Note(text=news))
    return own


def kept_up(record: Record) -> Iterator[tuple[int, str, Plan]]:
    for number, stored in sorted(record.handovers().items(), reverse=True):
        if Handover.model_validate_json(stored).kept and record.run(number).state is State.FINISHED:
            yield number, stored, Plan.of_run(record, number)


async def leave_serving(context: Context, kept: Kept) -> None:
    """The lease does the rest: at the deadline each agent ends the engine, as it would for a dead controller."""
    holds = await context.custody.secure(context.custody.nodes)
    await context.custody.close()
    await together(hold.ask("lease", seconds=max(1, kept.until - time.time())) for hold in holds.values())


async def vacate(record: Record, number: int, handover: Handover) -> list[str]:
    """End whatever a run left on its nodes. Returns what its owner should be told."""
    plan = Plan.of_run(record, number)
    session = Session(handover.session, handover.epoch + 1)
    news: list[str] = []
    async with connected(plan.hosts, session, record.home.builtin_cluster, insist=False) as nodes:
        news += [
            f"{host.name} could not be reached: its lease will clean it up"
            for host in plan.hosts.nodes
            if host.name not in nodes
        ]
        if handover.kept:
            news += await fired_while_kept(record, handover.kept, nodes)
        vacating = Vacating(nodes, plan.hosts, f"sparkqual, cleaning up after run {number}", news.append)
        await vacating.hear_of_failed_restart()
        await vacating.unlock(owed=nodes, patient=False)
        await vacating.leave(forget=record.run(number).state is State.FINISHED)
    return news


def _places(hosts: Hosts) -> set[tuple[object, ...]]:
    return {(hosts.builtin and node.name, node.host, node.ssh.port, hosts.lock_of(node)) for node in hosts.nodes}


def _terms(hosts: Hosts) -> object:
    return [(node.name, node.ssh.user, hosts.workdir_of(node)) for node in hosts.nodes], hosts.resident
