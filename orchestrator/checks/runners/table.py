"""Every runner whose output can be read. A new one is a file, a line here and a word in `RunnerName`."""

from sparkqual.orchestrator.checks.runners.cargo import Cargo
from sparkqual.orchestrator.checks.runners.catch2 import Catch2
from sparkqual.orchestrator.checks.runners.ctest import CTest
from sparkqual.orchestrator.checks.runners.doctest import Doctest
from sparkqual.orchestrator.checks.runners.go import Go
from sparkqual.orchestrator.checks.runners.gtest import GoogleTest
from sparkqual.orchestrator.checks.runners.junit import JUnit
from sparkqual.orchestrator.checks.runners.observations import Observations
from sparkqual.orchestrator.checks.runners.pytest import Pytest
from sparkqual.orchestrator.checks.runners.runner import Runner
from sparkqual.orchestrator.checks.runners.unittest import Unittest
from sparkqual.orchestrator.checks.runners.zig import Zig

RUNNERS: dict[str, type[Runner]] = {
    runner.name: runner
    for runner in (
        JUnit,  # For `auto` the first match wins, and these two can quote any other runner's output.
        Observations,
        Doctest,
        GoogleTest,
        Catch2,
        CTest,
        Pytest,
        Unittest,
        Zig,
        Cargo,
        Go,
    )
}
