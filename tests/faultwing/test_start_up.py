"""A command loads only the libraries that it uses, since each slow one costs up to a second."""

import subprocess
import sys

import pytest

SCRIPT = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from faultwing.cli import main
main()
"""
PLOTS_AND_GRAPHS = {"matplotlib", "jinja2", "onnx", "onnxruntime", "torch", "cantools", "can"}
SLOW = PLOTS_AND_GRAPHS | {"sklearn", "joblib", "scipy.stats", "scipy.signal", "scipy.optimize"}


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", SLOW | {"numpy", "polars", "pydantic", "rich"}),
        ("show BUNDLE", SLOW | {"polars"}),
        ("replay BUNDLE LOG", SLOW | {"scipy"}),
        ("inspect LOG", SLOW | {"scipy"}),
        ("evaluate BUNDLE LOG --labels labels.csv", SLOW),
        ("campaign BUNDLE LOG --trials 1 --within 20", SLOW | {"scipy"}),
        ("envelope trim --speed-kt 80 --altitude-ft 800", SLOW | {"scipy", "polars"}),
        ("init LOG -o monitor.toml", PLOTS_AND_GRAPHS),
    ],
)
def test_a_command_loads_only_what_it_uses(bundle, faulty_log, tmp_path, command, unwanted):
    (tmp_path / "labels.csv").write_text("log,start,end,fault\nfaulty.csv,250,399,bias\n")
    files = {"BUNDLE": bundle, "LOG": faulty_log} | {
        name: tmp_path / name for name in ("labels.csv", "monitor.toml")
    }
    words = [files.get(word, word) for word in command.split()]
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, *words], text=True)
    loaded = set(printed.splitlines()[-1].split())
    assert "faultwing.cli" in loaded
    assert not loaded & unwanted
