import pytest

from tests.runners.corpus import LABELS, LOGS, reading


@pytest.mark.parametrize("auto", [False, True], ids=["named", "auto"])
@pytest.mark.parametrize("label", LABELS, ids=lambda label: label["file"])
def test_a_real_log_is_read_as_labelled(label, auto):
    seen = reading(LOGS / label["file"], label["exit"], "auto" if auto else label["runner"])
    assert (seen.outcome, seen.cases, list(seen.failed)) == (label["outcome"], label["cases"], label["failed"])
    assert seen.detail.runner == label["runner"]
    assert seen.reason
