"""What a release stored must open, whole, in every later one.

Each archive in stored/ is a state folder as a release left it, with that release's `show --json` of each run and a
bundle. Never make one again: a new format adds an archive.
"""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from sparkqual import api
from sparkqual.orchestrator.evidence.timeline import Job
from sparkqual.orchestrator.record.record import Record
from sparkqual.reports.bundle import verify


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def stored(request, lab):
    lab.home.mkdir()
    subprocess.run(["tar", "-xf", request.param, "-C", lab.home], check=True)
    return lab.home


def holds(now, then):
    """Whether nothing of `then` is lost or changed. Keys may be added."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def test_every_fact_and_sample_is_read_whole(stored):
    with closing(sqlite3.connect(stored / "sparkqual.db")) as raw:
        facts, samples = (
            [json.loads(body) for (body,) in raw.execute(f"SELECT body FROM {table} ORDER BY run, {order}")]
            for table, order in (("fact", "number"), ("sample", "id"))
        )
    with closing(Record()) as record:
        runs = [record.run(number) for number in (1, 2, 3)]
        assert holds([fact.model_dump(mode="json") for run in runs for fact in run.facts], facts)
        assert holds([each.model_dump(mode="json") for run in runs for _, each in record.samples(run.id)], samples)
        assert all(record.home.log(run.id, job.log).exists() for run in runs for job in run.each(Job))


@pytest.mark.parametrize(("number", "verdict"), [(1, "qualified"), (2, "qualified"), (3, "rejected")])
def test_a_run_keeps_its_json_and_its_report(stored, number, verdict):
    result = api.read(number)
    assert holds(json.loads(json.dumps(result.json())), json.loads((stored / f"{number}.json").read_text()))
    assert verdict in result.report().lower().splitlines()[1]


def test_a_bundle_still_verifies(stored):
    assert verify(stored / "tour.zip").dossier.judgement.verdict == "qualified"
