"""Memory that really runs out: a rig node then goes silent and reboots, as a GB10 does."""

import pytest

from tests.faults import assert_clean, command, configure, ledger, witnessed

pytestmark = pytest.mark.rig


def leak_and_fix(lab):
    return witnessed(
        lab,
        cases={"short": "", "long": '[ $RANK = 0 ] || [ "$FIXED" = yes ] || hog'},
        arms={"baseline": {"env": {"FIXED": "no"}, "expect": {"probe": "down"}}, "fix": {"env": {"FIXED": "yes"}}},
    )


def test_the_fix_for_an_out_of_memory_reboot_is_qualified(lab, rig):
    configure(lab, recovery={"memory_floor": 0, "attempts": 2})
    summary = lab.run(leak_and_fix(lab))

    assert (summary["verdict"], summary.check("probe", "baseline")["outcome"]) == ("qualified", "down")
    assert summary.incidents == ["reboot", "reboot"]
    for incident in summary["incidents"]:
        assert (incident["node"], incident["case"]) == ("spark-2", "line-2")
        assert "probably out of memory" in incident["detail"] or "memory was falling fast" in incident["detail"]
    assert ledger(lab).count("short") == 2
    assert_clean(lab)


def test_the_floor_saves_the_node_and_still_counts_as_down(lab, rig):
    configure(lab, recovery={"memory_floor": "40%", "attempts": 2})
    summary = lab.run(leak_and_fix(lab))

    assert (summary["verdict"], summary.incidents) == ("qualified", ["memory", "memory"])
    assert "to its memory floor on each of 2 tries" in summary.check("probe", "baseline")["reason"]
    assert_clean(lab)


def test_a_change_that_takes_a_node_to_its_floor_every_time_is_rejected_and_once_is_not(lab, rig):
    configure(lab, recovery={"memory_floor": "40%", "attempts": 2})
    checks = {"once": command("if first hog; then hog; fi"), "always": command("hog")}
    summary = lab.run(witnessed(lab, checks, world=1))

    assert [summary.check(name)["outcome"] for name in checks] == ["passed", "down"]
    assert summary["exit"] == 1


def test_a_kill_by_someone_else_is_told_from_ours(lab, rig):
    summary = lab.run(witnessed(lab, cases={"killed": "[ $RANK = 0 ] || kill -KILL $PPID"}))

    assert (summary.check("probe")["outcome"], summary.incidents) == ("crashed", [])
    assert "something other than sparkqual killed it" in summary.check("probe")["reason"]
