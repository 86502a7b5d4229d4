"""Reading what an engine logged while no controller was watching it."""

from collections.abc import Iterable, Mapping

from sparkqual.orchestrator.cluster.node import Node
from sparkqual.orchestrator.conduct.watch import patterns_for
from sparkqual.orchestrator.evidence.measurement import TripwireHits
from sparkqual.orchestrator.evidence.run import AnyFact
from sparkqual.orchestrator.evidence.timeline import Job, Role
from sparkqual.orchestrator.plan.plan import Plan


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
