"""One arm, from its source to its last check."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sparkqual.orchestrator.conduct import warmth
from sparkqual.orchestrator.conduct.attempts import Attempts, GivenUp, Work
from sparkqual.orchestrator.conduct.context import Context
from sparkqual.orchestrator.conduct.jobs import clear
from sparkqual.orchestrator.conduct.preparation import Preparation
from sparkqual.orchestrator.conduct.stage import CheckStage
from sparkqual.orchestrator.evidence.measurement import Measurement
from sparkqual.orchestrator.evidence.outcome import LAUNCH
from sparkqual.orchestrator.evidence.timeline import ArmClosed, Note, Phase, Step
from sparkqual.orchestrator.verdict.judge import judge
from sparkqual.orchestrator.verdict.judgement import Verdict

if TYPE_CHECKING:
    from sparkqual.orchestrator.conduct.serving import Serving


class Contradicted(Exception):
    """Under `--fail-fast`, the verdict is settled."""


class ArmConductor:
    """Everything here is decided from the record, so that running an arm again does only what is left of it."""

    def __init__(self, context: Context, arm: str, nodes: tuple[str, ...], launch: int = 1) -> None:
        self._context, self._journal = context, context.journal
        self._arm = context.plan.outline.arm(arm)
        self._attempts = Attempts(context, arm, nodes, launch)
        self._preparation = Preparation(self._attempts)
        outlines = {check.name: check for check in context.plan.outline.checks}
        self._checks = [outlines[name] for name in self._arm.expect if name != LAUNCH]
        self._checks = [check for check in self._checks if launch <= check.launches]

    async def preflight(self) -> None:
        """Build, and run the checks that need no engine."""
        await warmth.end(self._context)
        await self._prepare()
        await self._measure([check.name for check in self._checks if not check.engine], None)
        await self._vacate()
        await self._journal.writer.flush()

    async def conduct(self, *, last: bool) -> None:
        checks = [check.name for check in self._checks]
        unserved = any(check.engine and any(self._missing(check.name)) for check in self._checks)
        if unserved or self._unlaunched() or self._launched():
            await self._serve(checks, keep=self._context.options.keep_up if last else 0)
        else:
            await warmth.end(self._context)
            if any(any(self._missing(check)) for check in checks):
                await self._prepare()
                await self._measure(checks, None)
        await self._vacate()
        await self._journal.commit(ArmClosed(arm=self._arm.name, launch=self._attempts.launch))
        self._fail_fast()

    def _unlaunched(self) -> bool:
        """Whether the launch is yet to be tried. It may be the arm's only check of the engine."""
        first = self._attempts.launch == 1 and LAUNCH in self._arm.expect
        return first and not self._journal.of(Measurement, self._arm.name, LAUNCH)

    def _launched(self) -> bool:
        """Whether this run has begun a launch that an earlier controller may have left up."""
        steps = self._journal.of(Step, self._arm.name)
        return any(step.phase is Phase.LAUNCH for step in steps) and steps[-1].phase is not Phase.DONE

    async def _serve(self, checks: Sequence[str], keep: float) -> None:
        from sparkqual.orchestrator.conduct.serving import Serving  # With it comes the HTTP client.
        from sparkqual.orchestrator.conduct.takeover import Takeover

        async with Serving.of(self._attempts, self._preparation) as serving:
            takeover = Takeover(self._attempts, serving)
            await warmth.adopt_or_end(self._attempts, self._preparation, takeover)
            await takeover.rejoin()
            if any(any(self._missing(check)) for check in checks):
                await self._prepare()
            await self._measure(checks, serving)
            if self._unlaunched():
                with contextlib.suppress(GivenUp):  # The launch has recorded why.
                    await serving.ready()
            self._context.kept = await serving.conclude(keep=keep)

    async def _prepare(self) -> None:
        with contextlib.suppress(GivenUp):  # Each check finds that out for itself, and records it.
            await self._preparation.ready(self._attempts.nodes)

    async def _measure(self, checks: Sequence[str], serving: "Serving | None") -> None:
        for check in checks:
            for repeat in self._missing(check):
                await CheckStage(self._attempts, self._preparation, serving, check, repeat).conduct()
                self._fail_fast()

    def _missing(self, check: str) -> Iterator[int]:
        measured = self._journal.of(Measurement, self._arm.name, check)
        done = {each.repeat for each in measured if each.launch == self._attempts.launch}
        return (n for n in range(1, self._context.plan.recipe.checks[check].repeat + 1) if n not in done)

    async def _vacate(self) -> None:
        """What a check left running must not be there for the next arm."""
        custody, nodes = self._context.custody, self._attempts.nodes
        holds = [hold for name in nodes if (hold := custody.hold(name)) and hold.tenure not in custody.fouled]
        for hold, left in ({} if self._context.kept or self._context.handover.kept else await clear(holds)).items():
            custody.fouled[hold.tenure] = text = f"on {hold.name}, {', '.join(left)} would not die"
            self._journal.add(Note(arm=self._arm.name, text=text, doubts=True))
        self._attempts.enter(Work(Phase.DONE))

    def _fail_fast(self) -> None:
        if self._context.options.fail_fast and judge(self._journal.writer.run).verdict is Verdict.REJECTED:
            raise Contradicted
