"""The plan of a run that a test writes straight into the record."""

from sparkqual.orchestrator.plan.plan import Plan


def stored_plan(outline, redact=(), recipe_path="/nowhere/recipe.yaml"):
    """The least that is valid. A view takes all but these two from the outline."""
    return Plan(
        recipe={"name": "least", "checks": {"unit": {"kind": "test", "run": "true"}}, "redact": redact},
        hosts={"nodes": ["least"]},
        arms=(),
        outline=outline,
        recipe_path=str(recipe_path),
        hosts_folder="/nowhere",
    ).model_dump_json()
