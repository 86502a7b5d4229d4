"""The changes under test: one sound fix, and four that must be rejected."""

from dataclasses import dataclass, field

from tests.faults import command, witnessed

LINES = 40
PRINTED = "".join(f"{number}\n" for number in range(1, LINES + 1))
CASES = {"line-1": "short", "line-2": "long", "line-3": "last"}
BASELINE = {"launch": "passed", "unit": "failed", "ranks": "passed", "probe": "failed"}
FIXED = dict.fromkeys(BASELINE, "passed")


@dataclass(frozen=True)
class Change:
    """`name` is what the candidate writes into the source. Every command reads it back from the build's artifact."""

    name: str
    verdict: str
    outcomes: dict[str, str] = field(default_factory=dict)
    """Those of the candidate's checks that do not pass."""

    @property
    def truth(self):
        return {"baseline": BASELINE, "candidate": FIXED | self.outcomes}


SOUND = Change("sound", "qualified")
FLAWED = (
    Change("fails-unit", "rejected", {"unit": "failed"}),
    Change("fails-case", "rejected", {"probe": "failed"}),
    Change("trips-wire", "rejected", {"probe": "failed"}),
    Change("crashes", "rejected", {"probe": "crashed"}),
)


def recipe_for(lab, change):
    def work(name, folder="build"):
        return (
            f"note start $ARM {name} $(cat {folder}/variant.sh); for n in $(seq {LINES}); do echo $n; sleep .01; done"
        )

    def among(*variants):
        return f"grep -qxE '{'|'.join(variants)}' build/variant.sh"

    scripts = {
        "short": f"if [ $RANK = 3 ] && {among('trips-wire')}; then echo BOUND-VIOLATION; fi",
        "long": f"if [ $RANK = 2 ] && {among('buggy', 'fails-case')}; then echo Misaligned; exit 1; fi",
        "last": f"if [ $RANK = 1 ] && {among('crashes')}; then kill -SEGV $PPID; fi",
    }
    lab.write("source/variant.sh", "buggy\n")
    return witnessed(
        lab,
        {
            "unit": command(f"{work('unit')}; ! {among('buggy', 'fails-unit')}", nodes="head"),
            "ranks": command(work("ranks"), nodes="all"),
        },
        build=work("build", "."),
        cases={name: f"{work(name)}; {script}" for name, script in scripts.items()},
        world=4,
        tripwires={"bound": "BOUND-VIOLATION"},
        arms={
            "baseline": {
                "env": {"ARM": "baseline"},
                "expect": {
                    "unit": "fail",
                    "probe": {"outcome": "fail", "cases": ["line-2"], "only": True, "log": "Misaligned"},
                },
            },
            "candidate": {
                "env": {"ARM": "candidate"},
                "edits": [{"file": "variant.sh", "find": "buggy", "replace": change.name}],
            },
        },
    )
