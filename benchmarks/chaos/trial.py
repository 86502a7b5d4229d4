"""One seed: a change, its faults, and what came of them."""

import random
from dataclasses import dataclass

from benchmarks.chaos.audit import audit
from benchmarks.chaos.changes import FLAWED, SOUND, Change, recipe_for
from benchmarks.chaos.storm import Fault, Storm, draw
from sparkqual.orchestrator.verdict.judge import judge
from tests.faults import configure


@dataclass(frozen=True)
class Trial:
    seed: int
    change: Change
    faults: list[Fault]
    """Those that struck before the run was over."""
    verdict: str
    reasons: tuple[str, ...]
    findings: list[tuple[str, str]]


def try_seed(lab, seed: int, count: int) -> Trial:
    """`lab` has a fresh rig. Even seeds have the sound change, and odd ones the flawed changes in turn."""
    chance = random.Random(seed)
    change = FLAWED[seed // 2 % len(FLAWED)] if seed % 2 else SOUND
    # With fewer tries, reboots that happen to fall on one piece of work would rightly make it `down`.
    configure(lab, recovery={"attempts": count + 1})
    faults = draw(chance, count)
    storm = Storm(lab, faults, chance)
    run = storm.weather(recipe_for(lab, change))
    struck, judgement = [fault for fault in faults if fault.began], judge(run)
    findings = list(audit(lab, change, run, storm, struck))
    return Trial(seed, change, struck, judgement.verdict.value, judgement.reasons, findings)
