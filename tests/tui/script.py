"""Runs written straight into a real record, for what no test can afford to run: 200 arms, 64 nodes, a day's soak."""

import hashlib
import time

from sparkqual.orchestrator.evidence.build import Artifact, Build, BuildStatus
from sparkqual.orchestrator.evidence.measurement import Measurement, Reading, TripwireHits
from sparkqual.orchestrator.evidence.outcome import Expectation, Outcome
from sparkqual.orchestrator.evidence.outline import (
    ArmOutline,
    Attachment,
    CheckOutline,
    NodeOutline,
    Outline,
    TripwireOutline,
)
from sparkqual.orchestrator.evidence.run import State
from sparkqual.orchestrator.evidence.samples import Gpu, LoadSample, NodeSample, NodeState
from sparkqual.orchestrator.evidence.timeline import ArmClosed, Attempt, Job, Phase, Role, Step
from sparkqual.orchestrator.record.arrivals import Arrivals
from sparkqual.orchestrator.record.masking import Mask
from tests.plans import stored_plan

DIFF = b"diff --git a/topk.cu b/topk.cu\n@@ -1 +1 @@\n-int ws = n;\n+int ws = [/clamp](n);\n"
CHECKS = {"unit": "test", "launch": "launch", "replay": "probe", "soak": "soak"}


class Script:
    def __init__(self, record, *, recipe="replay", arms=("baseline", "candidate"), nodes=4, **outline):
        self.nodes = tuple(f"spark-{rank + 1}" for rank in range(nodes))
        diff = Attachment(name="diff", sha256=hashlib.sha256(DIFF).hexdigest())
        self.outline = Outline(
            recipe=recipe,
            cluster="lab",
            builds=True,
            nodes=[NodeOutline(name=name, rank=rank) for rank, name in enumerate(self.nodes)],
            arms=[
                ArmOutline(
                    name=arm,
                    tree=arm,
                    diff=None if arm == "baseline" else diff,
                    expect={check: Expectation() for check in CHECKS}
                    | ({"unit": Expectation(outcome="fail")} if arm == "baseline" else {}),
                )
                for arm in arms
            ],
            checks=[CheckOutline(name=name, kind=kind, engine=name != "unit") for name, kind in CHECKS.items()],
            tripwires=[TripwireOutline(name="bound", pattern="BOUND-VIOL")],
            **outline,
        )
        self.writer = record.begin(self.outline, stored_plan(self.outline), {"diff": DIFF}, Mask())
        self.id = self.writer.id
        self.add = self.writer.add
        self._arrivals = {}

    def build(self, arm):
        self.add(Attempt(arm=arm, attempt=1, tenures={}))
        self.add(Step(arm=arm, phase=Phase.BUILD))
        artifact = Artifact(
            path="build/server", sha256=hashlib.sha256(arm.encode()).hexdigest(), mtime_after=time.time()
        )
        for node in self.nodes:
            self.add(Build(arm=arm, attempt=1, node=node, status=BuildStatus.VERIFIED, tree=arm, artifacts=[artifact]))

    def launch(self, arm):
        self.add(Step(arm=arm, phase=Phase.LAUNCH))
        for node in self.nodes:
            self.add(Job(arm=arm, attempt=1, node=node, role=Role.RANK, command="build/server", log=f"{arm}/{node}"))
        self.measure(arm, "launch")

    def begin(self, arm, check):
        self.add(Step(arm=arm, phase=Phase.CHECK, check=check))

    def measure(self, arm, check, outcome=Outcome.PASSED, **reading):
        self.add(Measurement(arm=arm, check=check, nodes=self.nodes[:1], reading=Reading(outcome=outcome, **reading)))

    def up_to_the_soak(self, arm):
        self.build(arm)
        self.begin(arm, "unit")
        self.measure(arm, "unit", Outcome.FAILED if arm == "baseline" else Outcome.PASSED)
        self.launch(arm)
        self.measure(arm, "replay")
        self.begin(arm, "soak")

    def whole(self, arm):
        self.up_to_the_soak(arm)
        self.measure(arm, "soak")
        self.add(ArmClosed(arm=arm))

    def finish(self):
        for arm in self.outline.arms:
            self.whole(arm.name)
        return self.writer.close(State.FINISHED)

    def print(self, arm, node, data):
        """Returns where in the rank's log the data begins."""
        path = self.writer.log(f"{arm}/{node}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            offset = file.tell()
            self._arrivals.setdefault(path, Arrivals(path)).note(offset)
            file.write(data)
        return offset

    def trip(self, arm, node, line="BOUND-VIOL count=7", count=1):
        offset = self.print(arm, node, line.encode() + b"\n")
        place = {"node": node, "log": f"{arm}/{node}", "offset": offset, "until": offset + 1}
        self.add(TripwireHits(arm=arm, check="soak", name="bound", count=count, line=line, **place))

    def sample(self, used=0.5, **states):
        for node in self.nodes:
            self.writer.sample(
                NodeSample(
                    node=node,
                    state=states.get(node, NodeState.SERVING),
                    holder="ada (pid 4242)",
                    total_bytes=128 << 30,
                    available_bytes=int((128 << 30) * (1 - used)),
                    gpu=Gpu(utilisation=100 * used),
                )
            )

    def chart(self, arm, rate):
        sample = {"first_token_seconds": 60 / rate, "request_seconds": 900 / rate, "stretch_seconds": 60}
        self.writer.sample(LoadSample(arm=arm, check="soak", tokens_per_second=rate, **sample))
