"""The order of arms, and which nodes each gets."""

import itertools
from collections.abc import Awaitable, Callable, Sequence

from sparkqual.orchestrator.conduct import warmth
from sparkqual.orchestrator.conduct.arm import ArmConductor
from sparkqual.orchestrator.conduct.context import Context
from sparkqual.orchestrator.conduct.tasks import together
from sparkqual.orchestrator.evidence.outcome import LAUNCH
from sparkqual.orchestrator.evidence.timeline import ArmClosed, Attempt, Phase, Step
from sparkqual.orchestrator.plan.plan import ArmPlan


async def run_arms(context: Context) -> None:
    plan, journal = context.plan, context.journal

    def open_at(launch: int) -> list[ArmPlan]:
        return [
            arm
            for arm in plan.arms
            if _launches(context, arm) >= launch
            and all(each.launch != launch for each in journal.of(ArmClosed, arm.name))
        ]

    def serves(arm: ArmPlan) -> bool:
        return LAUNCH in plan.outline.arm(arm.name).expect

    async def preflight(arm: ArmPlan, nodes: tuple[str, ...]) -> None:
        conductor = ArmConductor(context, arm.name, nodes)
        await (conductor.preflight() if serves(arm) else conductor.conduct(last=False))

    if context.options.preflight:
        unbuilt = [
            arm for arm in open_at(1) if all(step.phase is not Phase.DONE for step in journal.of(Step, arm.name))
        ]
        await _spread(context, unbuilt, preflight)

    most = max(_launches(context, arm) for arm in plan.arms)
    for launch in range(1, most + 1):
        arms = open_at(launch)
        if launch % 2 == 0:  # A B, B A, A B: a drift over time then falls on both arms alike.
            arms.reverse()
        if context.options.keep_up and launch == most and (last := next(filter(serves, reversed(arms)), None)):
            arms = [*(arm for arm in arms if arm is not last), last]

        async def conduct(arm: ArmPlan, nodes: tuple[str, ...], launch: int = launch, last: object = arms[-1:]) -> None:
            await ArmConductor(context, arm.name, nodes, launch).conduct(last=launch == most and last == [arm])

        await _spread(context, arms, conduct)


def _launches(context: Context, arm: ArmPlan) -> int:
    outline = context.plan.outline
    return max(check.launches for check in outline.checks if check.name in outline.arm(arm.name).expect)


async def _spread(
    context: Context, arms: Sequence[ArmPlan], conduct: Callable[[ArmPlan, tuple[str, ...]], Awaitable[None]]
) -> None:
    """Neighbours that need one node each run side by side. Any other arm has the cluster to itself."""
    everyone = tuple(context.custody.nodes)

    def begun_on(arm: ArmPlan) -> str | None:
        attempts = context.journal.of(Attempt, arm.name)
        return next(iter(attempts[-1].tenures)) if attempts else None

    async def work(node: str, queue: list[ArmPlan]) -> None:
        while own := [arm for arm in queue if begun_on(arm) == node] or [arm for arm in queue if not begun_on(arm)]:
            queue.remove(own[0])
            await conduct(own[0], (node,))

    for needs, neighbours in itertools.groupby(arms, key=lambda arm: arm.needs):
        if needs == "one":
            await warmth.end(context)
            queue = list(neighbours)
            await together(work(node, queue) for node in everyone)
        else:
            for arm in neighbours:
                await conduct(arm, everyone if needs == "all" else everyone[:1])
