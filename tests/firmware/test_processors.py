"""Every operation and example on every processor: the same bits, and never over the bound."""

import re
import struct
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from ground.evaluate.replay import Replayer
from ground.firmware.boards import CORTEX_M4
from ground.firmware.build import cross_build
from ground.firmware.project import write_project
from ground.plants import PLANTS
from hil.emulation.machine import Machine
from hil.emulation.measure import measure
from hil.emulation.work import as_ticks, hostile_rows, instructions, tick_bound
from onboard import read_bundle
from onboard.engine import Engine
from tests.core.specimens import BUILDERS, CHANNELS, OPCODES, specimen
from tests.support import faultwing

EXAMPLES = [
    path
    for path in sorted(Path(__file__).parents[2].glob("examples/*/*.toml"))
    if "channels" in tomllib.loads(path.read_text())  # not a scenario for the rig
    and ".onnx" not in path.read_text()
]
SPECIMEN_TICKS, LOG_TICKS = 4000, 5000
RECORDED = {"uav": "alfa/2018*.csv"}
BUDGETED = ["valve/monitor.toml", "eps/monitor.toml"]


def name_of(spec):
    return f"{spec.parent.name}/{spec.name}"


def wandering(ticks, channels):
    """Within about +/-2."""
    noise = np.random.default_rng(0).normal(size=(ticks, channels))
    return lfilter([0.45], [1, -0.9], noise, axis=0)


def check_everywhere(table, rows, images, aarch64, counted_ticks):
    expected = Engine(table).exercise(rows.tobytes(), len(rows))
    ticks = list(as_ticks(rows[:: len(rows) // counted_ticks], skip_every=counted_ticks - 9))
    for image in images:
        machine = Machine(image, table)
        assert machine.exercise(rows, len(rows)) == expected, image.cpu.name
        assert 0 < max(instructions(machine, ticks)) <= tick_bound(machine).instructions
    if aarch64 is None:
        pytest.skip("all but aarch64 passed, which needs gcc-aarch64-linux-gnu and qemu-user")
    content = struct.pack("<II", len(table), rows.nbytes) + table + rows.tobytes()
    assert int(subprocess.check_output(aarch64, input=content)) == expected


def check_bundle(bundle, logs, images, aarch64):
    replayer = Replayer(bundle)
    rows = np.vstack([replayer.align(replayer.read(log)).samples for log in logs])[-LOG_TICKS:]
    rows = np.vstack([rows, hostile_rows(rows, LOG_TICKS // 2)]).astype("<f4")
    check_everywhere(replayer.bundle.table, rows, images, aarch64, counted_ticks=40)


def test_every_operation_has_a_specimen():
    covered = {op.opcode for name in BUILDERS for op in specimen(name).ops}
    missing = [name for name, opcode in OPCODES.items() if opcode not in covered]
    assert not missing, f"add a line for {missing} to BUILDERS in tests/core/specimens.py"
    assert len(BUILDERS) * SPECIMEN_TICKS >= 100_000


@pytest.mark.parametrize("name", BUILDERS)
def test_an_operation(name, images, aarch64):
    rows = hostile_rows(wandering(SPECIMEN_TICKS, CHANNELS), SPECIMEN_TICKS)
    check_everywhere(specimen(name).content, rows, images, aarch64, counted_ticks=100)


def training_logs(spec, folder, request):
    """The logs, with labels.csv beside them. The plant is the folder's, unless a comment says."""
    example = [*re.findall(r"faultwing simulate (\w+)", spec.read_text()), spec.parent.name][0]
    if example in PLANTS:
        faultwing("simulate", example, "--fault", "all", "-o", folder)
        return sorted(set(folder.glob("*.csv")) - {folder / "labels.csv"})
    assert example in RECORDED, f"{example} is no plant: say in RECORDED what it trains on"
    return sorted(request.getfixturevalue("data").glob(RECORDED[example]))


@pytest.mark.parametrize("spec", EXAMPLES, ids=name_of)
def test_an_example(spec, images, aarch64, tmp_path, request):
    logs = training_logs(spec, tmp_path, request)
    labels = logs[0].with_name("labels.csv")
    trained = faultwing("train", spec, *logs, "--labels", labels, "-o", tmp_path / "m.fwb")
    assert trained.status == 0, trained.err
    if name_of(spec) in BUDGETED:
        check_budget(read_bundle(tmp_path / "m.fwb"), tmp_path / "project")
    check_bundle(tmp_path / "m.fwb", logs[:: max(1, len(logs) // 4)], images, aarch64)


def check_budget(bundle, folder):
    figures = measure(cross_build(write_project(bundle, folder, CORTEX_M4), CORTEX_M4), bundle)
    assert figures.matches_host
    assert figures.flash_bytes <= 16_000
    assert figures.ram_bytes <= 2000
    assert figures.stack_bytes <= 512
    assert figures.max_instructions_per_tick <= figures.instruction_bound_per_tick <= 20_000


def test_a_real_log(data, images, aarch64, tmp_path):
    train, test = (data / f"damadics/actuator3_2001-11-09_{part}.csv" for part in ("train", "test"))
    faultwing("init", train, "-o", tmp_path / "m.toml")
    faultwing("train", tmp_path / "m.toml", train, "-o", tmp_path / "m.fwb")
    lines = test.read_text().splitlines()
    (tmp_path / "faults.csv").write_text("\n".join([lines[0], *lines[8000:13_000]]))
    check_bundle(tmp_path / "m.fwb", [tmp_path / "faults.csv"], images, aarch64)
