"""Streams a model's text up to a stop string, and checks that on some boundaries. The fault here is deliberate."""

import json
from collections.abc import Iterable, Iterator


def until(stop: str, chunks: Iterable[str]) -> Iterator[str]:
    pending = ""
    for chunk in chunks:
        pending, stopped, _ = (pending + chunk).partition(stop)
        if stopped:
            break
        # How much of the end may turn out to be the start of the stop string.
        held = 0
        cut = len(pending) - held
        yield pending[:cut]
        pending = pending[cut:]
    yield pending


BOUNDARIES = {
    "no stop": (["Hello", " there"], "Hello there"),
    "within one chunk": (["Hi</s> more"], "Hi"),
    "split in two": (["Hi<", "/s> more"], "Hi"),
    "split in three": (["Hi<", "/s", "> more"], "Hi"),
    "text after a false start": (["a <", "b <", "/s>"], "a <b "),
    "ends on a false start": (["a </"], "a </"),
}


def main() -> int:
    observations = []
    for name, (chunks, expected) in BOUNDARIES.items():
        actual = "".join(until("</s>", chunks))
        observations.append({"check": name, "actual": actual, "expected": expected, "passed": actual == expected})
    passed = all(observation["passed"] for observation in observations)
    print(json.dumps({"observations": observations, "passed": passed}))
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
