"""A node's clock and file system may be odd, and a build is still judged rightly."""

import subprocess
from pathlib import Path

import pytest

from sparkqual import api
from sparkqual.orchestrator.evidence.timeline import Machine

pytestmark = pytest.mark.rig

ARMS = {"baseline": {}, "candidate": {"edits": [{"file": "value", "find": "old", "replace": "new"}]}}


def outcome(lab, run):
    lab.write("src/value", "old\n")
    build = {"run": run, "artifacts": ["app"], "keep": ["app"]}
    check = {"kind": "test", "runner": "exit", "run": "cmp value app"}
    result = lab.run(
        {"name": "clocks", "world": 1, "source": "src", "build": build, "checks": {"c": check}, "arms": ARMS}
    )
    return result["verdict"], *result.builds("candidate")


@pytest.fixture
def coarse(lab, rig, tmp_path):
    """A work folder on ext2 with small inodes, whose times are whole seconds."""
    image = tmp_path / "disk"
    subprocess.run(["mkfs.ext2", "-q", "-I", "128", "-E", "root_owner=4242:4242", image, "16M"], check=True)
    node = Path(f"/sys/fs/cgroup/memory/{rig.folder.name}-spark-1/cgroup.procs").read_text().split()[-1]
    loop = subprocess.check_output(["losetup", "--find", "--show", image], text=True).strip()
    try:
        subprocess.run(
            ["nsenter", "-t", node, "-m", "-p", "sh", "-c", f"mkdir /tmp/w; mount {loop} /tmp/w"], check=True
        )
        lab.write("hosts.yaml", rig.settings(workdir="/tmp/w/sparkqual"))
        yield
    finally:
        subprocess.run(["losetup", "--detach", loop], check=True)


def test_whole_second_mtimes(lab, coarse):
    assert outcome(lab, "[ app -nt value ] || cp value app") == ("qualified", "verified")
    assert outcome(lab, "[ -e app ] || cp value app") == ("inconclusive", "stale")


SKEW = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME) now->tv_sec += HOURS * 3600;
    return result;
}
"""


@pytest.mark.parametrize("hours", [-5, 5])
def test_a_clock_that_is_hours_from_the_file_systems_and_the_controllers(lab, rig, hours):
    compiler = ["cc", "-shared", "-fPIC", f"-DHOURS={hours}", "-o", lab.node_home(1) / "skew.so", "-xc", "-"]
    subprocess.run(compiler, input=SKEW, text=True, check=True)
    (lab.node_home(1) / ".bashrc").write_text("export LD_PRELOAD=$HOME/skew.so\n")
    assert outcome(lab, "[ app -nt value ] || cp value app") == ("qualified", "verified")
    assert outcome(lab, "[ -e app ] || cp value app") == ("inconclusive", "stale")
    assert next(api.read().run.each(Machine)).clock_offset == pytest.approx(hours * 3600, abs=60)
