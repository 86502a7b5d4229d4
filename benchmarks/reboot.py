"""From a node's silent reboot to work going on again."""

import statistics
import time

from benchmarks.bed import bed, exit_check, row
from tests.lab import until

DOWN = (2, 5, 8.3, 12.7, 20)


def measure():
    extra = []
    with bed() as lab:
        console = lab.rig.folder / "spark-3" / "console.log"
        for seconds in DOWN:
            mark, boots = lab.node_home(3) / f"resumed-{seconds}", console.read_text().count("Server listening")
            once = f"if [ $SPARKQUAL_ATTEMPT = 1 ]; then echo {seconds} > /run/rig/reboot; sleep 600; fi"
            check = exit_check(f"[ ${{{{ rank }}}} = 2 ] || exit 0; {once}; touch ~/{mark.name}")
            run = lab.start("run", lab.write("recipe.yaml", {"name": "reboot", "checks": {"c": check}}), "--json")
            until(lambda boots=boots: console.read_text().count("Server listening") > boots)
            answering = time.time()
            assert lab.finish(run)["verdict"] == "qualified"
            extra.append(mark.stat().st_mtime - answering)
    figure = f"{statistics.median(extra):.1f} s, at worst {max(extra):.1f} s"
    row(f"From sshd answering to work resumed, over {len(DOWN)} reboots", figure, "", "")
