"""Ten tripwires over 2 GB of rank logs."""

import os
import random
import shlex
from functools import partial

from benchmarks.bed import bed, exit_check, medians, row
from sparkqual.orchestrator.evidence.measurement import Measurement, TripwireHits
from sparkqual.orchestrator.evidence.timeline import Incident, Phase, Step
from sparkqual.orchestrator.record.home import Home

PATTERNS = [
    r"TOPK-BOUND-VIOL count=[0-9]+ live_n=[0-9]+", r"NCCL WARN", r"CUDA error: .+", r"Xid \(PCI:[0-9a-f:]+\)",
    r"illegal memory access", r"Traceback \(most recent", r"(NaN|Inf) in logits", r"MissingTritonVariant",
    r"watchdog .* timeout", r"GGML_ASSERT\(",
]  # fmt: skip
BLOCKS = 500


def block():
    """A megabyte of an engine's chatter, with one hit in it."""
    dice = random.Random(0)
    lines = [
        f"INFO 12-25 10:{n % 60:02}:07 [loggers.py:259] Engine 000: Generation throughput: {dice.random() * 99:.1f} "
        f"tokens/s, Running: {dice.randrange(32)} reqs, GPU KV cache usage: {dice.random() * 99:.1f}%\n"
        for n in range(7300)
    ]
    lines[3000] = "ds4: TOPK-BOUND-VIOL count=7 live_n=9839\n"
    return "".join(lines).encode()


def flood(lab, recipe):
    """Seconds from the ranks' first byte until the check has its outcome, for which every log is read to its end."""
    for node in range(1, 5):
        for name in ("go", "done"):
            (lab.node_home(node) / name).unlink(missing_ok=True)
    lab.time_run(lab.write("recipe.yaml", recipe))
    run = lab.latest()
    began = next(step.at for step in run.each(Step) if step.phase is Phase.CHECK)
    return next(each.at for each in run.each(Measurement) if each.check == "flood") - began


def measure():
    with bed() as lab:
        files, data = [lab.node_home(node) / "flood" for node in range(1, 5)], block()
        for path in files:
            with path.open("wb") as file:
                file.writelines([data] * BLOCKS)
        os.sync()
        size = len(data) * BLOCKS * len(files)
        serve = "[ ${{ rank }} != 0 ] || python3 -m http.server 8000 & until [ -e ~/go ]; do sleep 0.01; done"
        recipe = {
            "name": "flood",
            "serve": {"run": f"{serve}; cat ~/flood; touch ~/done; sleep 600", "ready": "/"},
            "checks": {"flood": exit_check("touch ~/go; until [ -e ~/done ]; do sleep 0.01; done", engine=True)},
        }
        wires = {f"wire{n}": {"pattern": pattern, "fatal": False} for n, pattern in enumerate(PATTERNS)}
        grep = ["grep", "-cE", "|".join(PATTERNS)]
        each_at_once = f"printf '%s\\n' {shlex.join(map(str, files))} | xargs -P 4 -n 1 {shlex.join(grep)}"
        one, four, unwatched, ours = medians(
            3,
            one=partial(lab.time, *grep, *files, env={"LC_ALL": "C"}),
            four=partial(lab.time, "bash", "-c", each_at_once, env={"LC_ALL": "C"}),
            unwatched=partial(flood, lab, recipe),
            ours=partial(flood, lab, recipe | {"tripwires": wires}),
        ).values()
        run = lab.latest()
        hits = list(run.each(TripwireHits))
        stored = sum(path.stat().st_size for path in Home(lab.home).run(run.id).rglob("*.log"))
    counted = (
        f"{sum(hit.count for hit in hits)} of {BLOCKS * len(files)} hits, {len(list(run.each(Incident)))} incidents"
    )
    figure = f"{ours:.1f} s ({size / ours / 1e6:.0f} MB/s) as they are written; {counted}; {stored / 1e6:.0f} MB stored"
    beside = f"`grep -E` {one:.1f} s; four at once {four:.1f} s"
    row(f"Ten tripwires over {size / 1e9:.1f} GB", figure, beside, f"{ours / one:.2f}×; {ours / four:.2f}×")
    added, beside = ours - unwatched, f"the same flood with no tripwire {unwatched:.1f} s"
    row("What they add", f"{added:.1f} s", beside, f"{added / one:.2f}×; {added / four:.2f}×")
