"""`report --head REF`: whether the tree that was tested is the one about to be merged."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from sparkqual.orchestrator.evidence.errors import BadInput, Problem
from sparkqual.orchestrator.evidence.outline import ArmOutline
from sparkqual.orchestrator.evidence.run import Run
from sparkqual.orchestrator.record.record import Record
from sparkqual.orchestrator.source.checkout import Checkout
from sparkqual.orchestrator.source.entry import Entry, listing
from sparkqual.orchestrator.source.resolve import resolve
from sparkqual.orchestrator.source.store import Store
from sparkqual.orchestrator.verdict.judge import judge
from sparkqual.reports.dossier import redactor
from sparkqual.reports.figures import counted, short
from sparkqual.reports.markdown import Markdown, code, joined, names, say
from sparkqual.reports.sections.limits import subjects


def head_note(record: Record, run: Run, ref: str, here: Path) -> Markdown:
    claimed = [arm for arm in map(run.outline.arm, subjects(judge(run))) if arm.tree]
    if not claimed:
        raise BadInput(f"run {run.id} tested no source, so there is nothing to compare with {ref}")
    store, redact = Store(record.home.sources), redactor(record, run)
    recipe_folder = Path(json.loads(record.plan(run.id))["recipe_path"]).parent
    head = resolve(store, _repository(store, claimed[0], recipe_folder, here), ref, recipe_folder)
    named = code(short(head.commit))
    if not (head.commit or "").startswith(ref):
        named = say("{} ({})", code(redact(ref)), named)
    if same := next((arm for arm in claimed if arm.tree == head.tree), None):
        return say("✅ **{} is exactly the tree that was tested** as {}.", named, code(redact(same.name)))
    lead = say("⚠️ **{} is not the tree that was tested.**", named)
    if other := next((arm for arm in run.outline.arms if arm.tree == head.tree), None):
        lead = say("{} It is that of {}.", lead, code(redact(other.name)))
    theirs = store.entries(head.tree)
    known = {
        arm.name: _differences(store.entries(arm.tree), theirs) for arm in claimed if arm.tree and store.has(arm.tree)
    }
    if not known:
        return say("{} The tested files have been pruned, so what differs is not known.", lead)
    nearest = min(known, key=lambda arm: sum(map(len, known[arm].values())))
    parts = [say("{} {}", verb, names(map(redact, paths))) for verb, paths in known[nearest].items() if paths]
    files = counted(sum(map(len, known[nearest].values())), "file")
    return say("{} Against {} it differs in {}: it {}.", lead, code(redact(nearest)), files, joined(parts, "; "))


def _repository(store: Store, arm: ArmOutline, recipe_folder: Path, here: Path) -> str:
    """The checkout that the user stands in, if it is of the tested project. Otherwise the recipe's own source."""
    if not arm.repo:
        raise BadInput(Problem("the run does not say where its source came from", "Run this in a checkout of it."))
    source = (recipe_folder / os.path.expanduser(arm.repo)).resolve()
    checkout = Checkout.around(here)
    # A source that is one folder of this checkout must be compared as that folder.
    if checkout is None or (source.is_dir() and source.is_relative_to(checkout.root.resolve())):
        return arm.repo
    if arm.commit and checkout.find(arm.commit):
        around = Checkout.around(source) if source.is_dir() else None
        return str(checkout.root / (around.prefix if around else ""))
    # A shallow clone of a fork has none of the history, but most of the files.
    root = Checkout.around(checkout.root)
    if root and arm.tree and store.has(arm.tree) and (commit := root.find("HEAD")):
        tested = store.entries(arm.tree)
        if 2 * len(tested.keys() & listing(root.git, commit).keys()) > len(tested):
            return str(checkout.root)
    return arm.repo


def _differences(tested: Mapping[str, Entry], head: Mapping[str, Entry]) -> dict[str, list[str]]:
    return {
        "changes": sorted(path for path in tested.keys() & head.keys() if tested[path] != head[path]),
        "adds": sorted(head.keys() - tested.keys()),
        "lacks": sorted(tested.keys() - head.keys()),
    }
