"""`stop`: ending a run from outside, whoever drives it or however it was left."""

import asyncio
import contextlib
import os
import signal
import time
from pathlib import Path

from sparkqual.orchestrator.cluster.cluster import Session, controller_node
from sparkqual.orchestrator.conduct.handover import Handover
from sparkqual.orchestrator.conduct.keeping import kept_up, vacate
from sparkqual.orchestrator.evidence.run import State
from sparkqual.orchestrator.evidence.timeline import CONTROLLER, Phase, Step
from sparkqual.orchestrator.plan.plan import Bisection, Plan
from sparkqual.orchestrator.record.driver import driver_of
from sparkqual.orchestrator.record.masking import Mask
from sparkqual.orchestrator.record.record import Record


def stop(record: Record, number: int | None) -> list[str]:
    """Returns what was done. With no number: the latest run, or else any engine that is kept up."""
    named = record.run(number).id
    search = Plan.of_run(record, named).bisection
    signalled = bool(search and _signal_driver(search_folder(record, [*search.earlier, named][0])))
    signalled |= _signal_driver(record.home.run(_latest_round(record, named)))
    run = record.run(_latest_round(record, named))
    # A second Ctrl-C stops a run before its nodes are clean, and so does a first that comes before it has them.
    cleaned = [step.phase for step in run.each(Step) if step.arm is None][-1:] == [Phase.DONE]
    if run.state is State.INTERRUPTED or (run.state is State.STOPPED and not cleaned):
        return [*stop_orphan(record, run.id), f"run {run.id} is stopped"]
    if signalled and run.state is State.STOPPED:
        return [f"run {run.id} is stopped"]
    news = []
    between_rounds = run.state is State.FINISHED and record.handovers().get(run.id)
    if between_rounds and not (held := Handover.model_validate_json(between_rounds)).kept:
        news += [*asyncio.run(vacate(record, run.id, held)), f"the nodes that run {run.id} held for a bisect are free"]
        record.hand_over(run.id, None)
    for kept, stored, _ in kept_up(record):
        if number in (None, kept) and record.claim_handover(kept, stored):
            news += asyncio.run(vacate(record, kept, Handover.model_validate_json(stored)))
            news.append(f"the engine that run {kept} kept up is stopped")
    return news or [f"run {run.id} has {'finished' if run.state is State.FINISHED else 'stopped'} already"]


def search_folder(record: Record, first: int) -> Path:
    """Where the driver of a bisect signs, by the search's first round."""
    return record.home.run(first) / "search"


def _latest_round(record: Record, number: int) -> int:
    """Any round of a bisect stands for the search: `--detach` prints only the first one's number."""

    def search(run: int) -> Bisection | None:
        return Plan.of_run(record, run).bisection

    recipe = record.run(number).outline.recipe
    later = [each for each in record.ids(recipe=recipe) if each > number] if search(number) else []
    return next((each for each in later if (found := search(each)) and number in found.earlier), number)


def _signal_driver(folder: Path) -> bool:
    """Whether there was one. It is waited for."""
    while (driver := driver_of(folder)) == 0:
        time.sleep(0.01)
    if driver:
        with contextlib.suppress(ProcessLookupError):
            os.kill(driver, signal.SIGTERM)
            os.kill(driver, signal.SIGCONT)  # It may have been suspended.
    while driver_of(folder) is not None:
        time.sleep(0.05)
    return bool(driver)


def stop_orphan(record: Record, number: int) -> list[str]:
    """Clean up after a run that has no driver. Returns what its owner should be told."""
    writer, state = record.take_over(number, Mask()), State.INTERRUPTED
    try:
        news = []
        if stored := record.handovers().get(number):
            handover = Handover.model_validate_json(stored)
            record.hand_over(number, handover.model_copy(update={"epoch": handover.epoch + 1}).model_dump_json())
            asyncio.run(_end_local_jobs(record, number, handover))
            news = asyncio.run(vacate(record, number, handover))
        writer.add(Step(phase=Phase.DONE))
        state = State.STOPPED
        return news
    finally:
        writer.close(state)


async def _end_local_jobs(record: Record, number: int, handover: Handover) -> None:
    """A check with `nodes: controller` outlives its controller too."""
    if (workdir := record.home.run(number) / CONTROLLER).exists():
        hosts = Plan.of_run(record, number).hosts
        node = controller_node(hosts, Session(CONTROLLER, handover.epoch + 1), workdir)
        await node.open()
        await node.ask("unlock")
        await node.ask("leave", forget=False)
        await node.close()
