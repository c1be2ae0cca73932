"""A pytest plugin for users' own HIL tests. In conftest.py: pytest_plugins = ["hil.fixture"]

def test_a_bias_is_caught(hil):
    result = hil("valve.fwb", "flight.csv", scenario="bias.toml")
    assert result.alarms[0].check == "position"
"""

from collections.abc import Callable
from dataclasses import asdict
from os import PathLike
from typing import Any

import pytest

from hil.result import Result, Verdict
from hil.rig import Rig
from hil.sources import Source

_OPTIONS: dict[str, type] = {"link": str, "target": str, "port": str, "speed": float, "baud": int}


class InvalidRunError(Exception):
    """The rig didn't do what the test needs, so the run says nothing of the target."""


def pytest_addoption(parser: pytest.Parser) -> None:
    for name, kind in _OPTIONS.items():
        words = f"as `faultwing hil --{name}`, for tests that don't say"
        parser.getgroup("hil").addoption(f"--hil-{name}", type=kind, help=words)


@pytest.fixture
def hil(request: pytest.FixtureRequest) -> Callable[..., Result]:
    """Runs the rig with `Rig`'s options, and fails the test unless the verdict is `expect`."""
    given = {name: request.config.getoption(f"--hil-{name}") for name in _OPTIONS}
    defaults = {name: value for name, value in given.items() if value is not None}

    def run(
        bundle: str | PathLike[str], source: Source, expect: str = "pass", **options: Any
    ) -> Result:
        result = Rig(bundle, **defaults | options).run(source)
        request.node.user_properties += [(n, asdict(t)) for n, t in result.timings.items()]
        if result.verdict != expect:
            unmet = [f"{f.id}: {f.found}" for f in result.requirements if f.verdict != Verdict.PASS]
            words = "\n".join([f"The verdict is {result.verdict}, not {expect}.", *unmet])
            if result.verdict is Verdict.INVALID:
                raise InvalidRunError(words)
            pytest.fail(words, pytrace=False)
        return result

    return run
