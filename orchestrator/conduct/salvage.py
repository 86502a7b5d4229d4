"""Reading what an engine logged while no controller was watching it."""

import math
from collections.abc import Iterable, Mapping

from sparkqual.orchestrator.agent.wire import Status
from sparkqual.orchestrator.cluster.node import Node
from sparkqual.orchestrator.conduct.handover import Kept
from sparkqual.orchestrator.conduct.mirror import RANK_LIMIT, Mirror
from sparkqual.orchestrator.conduct.watch import patterns_for
from sparkqual.orchestrator.evidence.measurement import TripwireHits
from sparkqual.orchestrator.evidence.run import AnyFact
from sparkqual.orchestrator.evidence.timeline import Job, Note, Role
from sparkqual.orchestrator.plan.plan import Plan
from sparkqual.orchestrator.record.record import Record
from sparkqual.orchestrator.record.writer import Writer

LEASE_SKEW = 15.0
"""The nodes' leases end within this many seconds of each other."""


def logs_of(facts: Iterable[AnyFact], launch: str) -> list[Job]:
    return [fact for fact in facts if isinstance(fact, Job) and fact.role is Role.RANK and launch_of(fact) == launch]


def launch_of(job: Job) -> str:
    return job.id.rpartition("-")[0]


async def unseen(plan: Plan, facts: Iterable[AnyFact], launch: str, nodes: Mapping[str, Node]) -> list[str]:
    """A phrase for each fatal tripwire that fired in a launch's logs beyond what the record has."""
    facts = list(facts)
    fatal = {name: wire for name, wire in plan.recipe.tripwires.items() if wire.fatal}
    phrases: dict[str, str] = {}
    for job in (job for job in logs_of(facts, launch) if job.node in nodes):
        counted = (fact.until for fact in facts if isinstance(fact, TripwireHits) and fact.log == job.log)
        scan = {"until": max(counted, default=0), "more": True, "tallies": {}}
        patterns = patterns_for(job.id.rpartition("-")[2], fatal)
        while patterns and scan["more"]:
            scan = await nodes[job.node].ask("scan", log=job.id, offset=scan["until"], patterns=patterns)
            assert isinstance(scan["tallies"], dict)
            for name, tally in scan["tallies"].items():
                phrases.setdefault(name, f"the tripwire {name} fired on {job.node}: {tally['line']}")
    return list(phrases.values())


async def deaths(plan: Plan, facts: Iterable[AnyFact], launch: str, nodes: Mapping[str, Node]) -> list[str]:
    """A phrase for each rank that failed well before we killed any, and so not for the loss of a peer."""
    endings: list[tuple[Job, Status]] = []
    for job in (job for job in logs_of(facts, launch) if "-step" in job.id):
        drained = await nodes[job.node].ask("drain", logs={job.id: (0, {})}, flush=False)
        if status := drained[job.id]["ended"]:
            endings.append((job, status))
    kills = [job.at + status["seconds"] for job, status in endings if status["killed"] not in (None, "lost")]
    in_time = min(kills, default=math.inf) - min(LEASE_SKEW, plan.hosts.recovery.lease / 2)
    return [
        f"rank {plan.outline.rank(job.node)} exited with {status['exit']}"
        for job, status in endings
        if status["exit"] and job.at + status["seconds"] < in_time
    ]


async def fetch_logs(writer: Writer, jobs: Iterable[Job], nodes: Mapping[str, Node]) -> None:
    """Complete the record's copies of the logs of a launch that has ended."""
    for job in jobs:
        size = (await nodes[job.node].ask("scan", log=job.id, offset=0, patterns={}))["until"]
        await Mirror(nodes[job.node], job.id, writer.log(job.log), writer.mask, RANK_LIMIT).finish(size)


async def fired_while_kept(record: Record, kept: Kept, nodes: Mapping[str, Node]) -> list[str]:
    """The run that kept the engine up is told too, so that nothing is reused from an engine that went on to fail."""
    plan, run = Plan.of_run(record, kept.run), record.run(kept.run)
    # The line itself is left out: whoever asks may not have the secrets to mask it with.
    phrases = [phrase.partition(": ")[0] for phrase in await unseen(plan, run.facts, kept.launch, nodes)]
    told = {note.text for note in run.each(Note)}
    for text in (f"while its engine was kept up, {phrase}" for phrase in phrases):
        if text not in told:
            record.add_afterword(kept.run, Note(arm=kept.arm, text=text, afterwards=True))
    return [f"while run {kept.run} kept {kept.arm} up, {phrase}" for phrase in phrases]
