"""How soon a silence is noticed, work is resumed, and the memory floor kills. Needs root, for the rig.

python -m benchmarks.recovery [TIMES]
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sparkqual.orchestrator.agent.processes import command_line
from sparkqual.orchestrator.evidence.samples import NodeSample, NodeState
from sparkqual.orchestrator.record.home import Home
from sparkqual.orchestrator.record.record import Record
from tests import faults
from tests.faults import command, configure, reach, start, timeline, witnessed
from tests.lab import Lab, Rig, until

FLOOR = 0.4


def moment_of(condition) -> float:
    while not condition():
        time.sleep(0.002)
    return time.time()


def reboots(lab: Lab, times: int) -> dict[str, list[float]]:
    """The work is a command on four nodes, which starts only once the rebooted node is locked and verified again."""
    configure(lab, recovery={"attempts": times + 1})
    run = start(lab, witnessed(lab, {"unit": command("gate unit", nodes="all")}, world=4))
    console, unplugged, listening = lab.rig.folder / "spark-2" / "console.log", [], []
    for number in range(1, times + 1):
        reach(lab, "unit", node=2, times=number)
        boots = console.read_text().count("Server listening on 0")
        unplugged.append(time.time())
        (console.parent / "control" / "reboot").write_text(str(4 + number * 0.37))  # At odds with any retry's period.
        listening.append(moment_of(lambda boots=boots: console.read_text().count("Server listening on 0") > boots))
    faults.open_gate(lab, "unit")
    assert lab.finish(run)["verdict"] == "qualified"
    resumed = [moment for words, moment in timeline(lab, 2) if words == "unit"][1:]
    with closing(Record(Home(lab.home))) as record:
        samples = [sample for _, sample in record.samples(1) if isinstance(sample, NodeSample)]
    silent = [sample.at for sample in samples if (sample.node, sample.state) == ("spark-2", NodeState.SILENT)]
    return {
        "power off -> shown as silent": [min(at for at in silent if at > off) - off for off in unplugged],
        "sshd listening -> work resumed": [end - begin for begin, end in zip(listening, resumed, strict=True)],
    }


def floors(lab: Lab, times: int) -> dict[str, list[float]]:
    def under_the_floor() -> bool:
        total, _, available = (int(line.split()[1]) for line in meminfo.read_text().splitlines()[:3])
        return available < FLOOR * total

    configure(lab, recovery={"attempts": times, "memory_floor": FLOOR})
    run = start(lab, witnessed(lab, {"unit": command("hog")}, world=1))
    meminfo, seconds = lab.rig.folder / "spark-1" / "meminfo", []
    for number in range(1, times + 1):
        reach(lab, "hog", times=number)
        hog = until(lambda: next((pid for pid, line in faults.running(lab).items() if "bytearray(b" in line), None))
        crossed = moment_of(under_the_floor)
        seconds.append(moment_of(lambda hog=hog: not command_line(hog)) - crossed)
    assert lab.finish(run).incidents == ["memory"] * times
    return {"under the floor -> process killed": seconds}


def main(times: int = 10) -> None:
    for measure in (reboots, floors):
        rig = Rig(f"recovery{os.getpid()}")
        with tempfile.TemporaryDirectory() as folder:
            try:
                rig("up")
                figures = measure(Lab(Path(folder, "work"), Path(folder, "home"), rig), times)
            finally:
                rig("down")
        for name, seconds in figures.items():
            print(f"{name:36} median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s of {len(seconds)}")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
