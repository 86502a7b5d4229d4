"""One run, driven to its end through a seeded series of faults."""

import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sparkqual.orchestrator.evidence.run import State
from sparkqual.orchestrator.evidence.timeline import Phase, Step
from sparkqual.orchestrator.record.home import Home
from sparkqual.orchestrator.record.record import Record
from tests.faults import NODES, link_cut, set_link
from tests.lab import until

STEPS = 21
"""How many different steps an undisturbed run takes, from the lock to the last teardown."""
PATIENCE = 1500
POLL = 0.2


@dataclass
class Fault:
    """It comes `delay` seconds after the run's nth step, so that a slow machine sees the same spread of phases."""

    kind: str
    node: int
    step: int
    delay: float
    seconds: float
    began: float = 0
    ended: float = 0
    phase: str = ""


def draw(chance: random.Random, count: int) -> list[Fault]:
    faults: list[Fault] = []
    for _ in range(count):
        kind = chance.choice(("reboot", "cut", "kill"))
        step, delay = chance.randint(1, STEPS), chance.uniform(0, 0.6)
        if faults and chance.random() < 0.3:  # While the last one is being recovered from.
            step, delay = faults[-1].step, faults[-1].delay + chance.uniform(0, 6)
        seconds = chance.uniform(*{"reboot": (1, 4), "cut": (0.3, 8), "kill": (0, 2)}[kind])
        faults.append(Fault(kind, chance.choice(NODES), step, delay, seconds))
    return faults


class Storm:
    def __init__(self, lab, faults: list[Fault], chance: random.Random) -> None:
        self.seen = []
        """The run as it stood after each kill."""
        self.exit: int | None = None
        self._lab, self._faults, self._chance = lab, faults, chance
        self._record = Record(Home(lab.home))
        self._run = None
        self._over = threading.Event()
        self._targets: defaultdict[int | None, threading.Lock] = defaultdict(threading.Lock)

    def weather(self, recipe):
        """Returns the finished run, or the run as it was left if sparkqual gave up on it."""
        self._start("run", self._lab.write("recipe.yaml", recipe))
        waiting, deadline = list(self._faults), time.monotonic() + PATIENCE
        with ThreadPoolExecutor(len(waiting) + 1) as pool:
            injections = []
            try:
                while not self._record.ids() and self._controller.poll() is None:
                    time.sleep(POLL)
                self._run = self._record.run(1)
                while not self._ended() and time.monotonic() < deadline:
                    steps = {(step.arm, step.phase, step.check, step.case) for step in self._steps()}
                    injections += [pool.submit(self._inject, fault) for fault in waiting if fault.step <= len(steps)]
                    waiting = [fault for fault in waiting if fault.step > len(steps)]
                    time.sleep(POLL)
            finally:
                self._over.set()
                self._controller.kill()
        self._controller.kill()
        for injection in injections:
            injection.result()
        return self._record.run(1)

    def _steps(self):
        self._run = self._record.refresh(self._run)
        return [step for step in self._run.each(Step) if step.phase is not Phase.RECOVER]

    def _start(self, *arguments) -> None:
        with (self._lab.folder / "controller.log").open("a") as log:
            self._controller = self._lab.start(*arguments, stdout=log, stderr=log, start_new_session=True)

    def _ended(self) -> bool:
        with self._targets[None]:
            if (code := self._controller.poll()) is None:
                return False
            finished = self._record.run(1).state is State.FINISHED
            # Exit 4: a node was away just as the controller started, and a person would try again.
            if not finished and code in (-9, 4):
                self._start("resume")
                return False
            self.exit = None if code == -9 else code
            return True

    def _inject(self, fault: Fault) -> None:
        self._over.wait(fault.delay)
        # Killing a controller that has not yet taken the run over would prove nothing.
        while fault.kind == "kill" and not self._over.wait(POLL):
            with self._targets[None]:
                if self._record.driver(1) == self._controller.pid:
                    return self._strike(fault)
        with self._targets[fault.node]:
            return None if self._over.is_set() else self._strike(fault)

    def _strike(self, fault: Fault) -> None:
        fault.began, fault.phase = time.time(), [Phase.LOCK, *(step.phase for step in self._run.each(Step))][-1]
        {"reboot": self._reboot, "cut": self._cut, "kill": self._kill}[fault.kind](fault)
        fault.ended = time.time()

    def _reboot(self, fault: Fault) -> None:
        machine = self._lab.node_home(fault.node).parent
        boot, request = (machine / "boot_id").read_text(), machine / "control" / "reboot"
        request.write_text(str(fault.seconds))
        until(lambda: not request.exists())
        # The rig's reboots keep the page cache, so the damage of a power cut is done here.
        work = machine / "home" / ".sparkqual"
        files = sorted(path for path in (*work.glob("src/**/*"), *work.glob("state/*/objects/*")) if path.is_file())
        for path in self._chance.sample(files, min(len(files), 3)):
            if (machine / "boot_id").read_text() == boot:
                path.write_bytes(bytes(self._chance.choice((0, path.stat().st_size))))
        until(lambda: (machine / "boot_id").read_text() != boot)
        until(lambda: set_link(self._lab, fault.node, "up"))

    def _cut(self, fault: Fault) -> None:
        with link_cut(self._lab, fault.node):
            time.sleep(fault.seconds)

    def _kill(self, fault: Fault) -> None:
        self._controller.kill()
        self._controller.wait()
        self.seen.append(self._record.run(1))
        time.sleep(fault.seconds)
