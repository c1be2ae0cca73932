import json
import subprocess
from dataclasses import replace

import pytest

from ground import extras
from ground.firmware.boards import POSIX
from ground.firmware.limits import Limits
from ground.firmware.project import write_project
from hil.emulation.measure import Figures
from onboard import read_bundle
from onboard.bundle import Check
from onboard.errors import InputError
from tests.support import build_bundle, faultwing, plant_columns

LIMITED = """
rate_hz = 1
channels = { y = {} }
checks = { travel = { kind = "limit", channel = "y", max = 40 } }
firmware = { max_flash_bytes = 1000, max_ram_bytes = 2048 }
"""
NAMES = ['*/ #error "x" /*', "??/\n\\", "y", "Y", "Öl °C", "%s{{ 1 }}"]
USER = """
#include <stdio.h>
#include "monitor.h"
int main(void) {
    static monitor_t monitor;
    if (!monitor_start(&monitor)) { return 1; }
    for (uint32_t tick = 0; tick < 20; tick++) {
        printf("%d", monitor_state(&monitor, MONITOR_CHECK_Y_2));
        fw_put(&monitor.engine, MONITOR_CHANNEL_Y, 0x42C80000); /* 100.0F */
        fw_step(&monitor.engine, tick);
    }
    for (int i = 0; i < MONITOR_CHECKS; i++) { printf("|%s", monitor_check_names[i]); }
}
"""


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    return build_bundle(tmp_path_factory.mktemp("limited") / "m.fwb", LIMITED, plant_columns(500))


def test_the_figures_come_as_json(bundle, tmp_path):
    figures = faultwing("firmware", bundle, "-o", tmp_path, "--board", "rv32", "--json").json
    assert (figures["cpu"], figures["matches_host"], figures["failures"]) == ("RV32IMC", True, [])
    footprint = read_bundle(bundle).manifest["footprint"]
    assert footprint["table_bytes"] < figures["flash_bytes"]
    assert 0 < figures["ram_bytes"] - footprint["memory_bytes"] < 256
    assert 0 < figures["max_instructions_per_tick"] <= figures["instruction_bound_per_tick"]
    bytes_a_tick = 12 * (len(read_bundle(bundle).channels) + 4)
    assert 10 < figures["link_instructions_per_tick"] / bytes_a_tick < 150


def test_a_limit_in_the_spec_gives_status_1(limited, tmp_path):
    outcome = faultwing("firmware", limited, "-o", tmp_path, "--json")
    (failure,) = json.loads(outcome.out)["failures"]
    assert outcome.status == 1
    assert failure.startswith("firmware.max_flash_bytes is 1,000, and Cortex-M4 needs")
    assert failure in outcome.err


def test_each_limit_is_inclusive_and_work_is_judged_by_its_bound():
    figures = Figures("M", 10, 20, 30, 40, 50, None, ticks_measured=1, matches_host=True)
    for key, edge in zip(Limits.model_fields, [10, 20, 30, 50], strict=True):
        assert not list(figures.failures(Limits(**{key: edge})))
        assert key in next(figures.failures(Limits(**{key: edge - 1})))
    assert "differ" in next(replace(figures, matches_host=False).failures(Limits()))


def test_without_the_extra_the_project_is_still_written(bundle, limited, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    for model, options, status in [(bundle, [], 0), (bundle, ["--json"], 2), (limited, [], 2)]:
        outcome = faultwing("firmware", model, "-o", tmp_path, *options)
        assert (outcome.status, outcome.out) == (status, "")
        assert "pip install '.[firmware]'" in outcome.err
    assert (tmp_path / "monitor.c").exists()


def test_a_users_files_are_never_written_over(bundle, tmp_path):
    (tmp_path / "main.c").write_text("mine")
    for folder in (tmp_path, tmp_path / "main.c"):
        assert faultwing("firmware", bundle, "-o", folder).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    folder = write_project(read_bundle(bundle), tmp_path / "new", POSIX).folder
    (folder / "my_board.c").write_text("mine")
    write_project(read_bundle(bundle), folder, POSIX)
    assert (folder / "my_board.c").read_text() == "mine"


def test_a_period_that_the_timer_cant_span_is_refused(bundle, tmp_path):
    slow = replace(read_bundle(bundle), rate_hz=1e-3)
    with pytest.raises(InputError, match="send syncs"):
        write_project(slow, tmp_path, POSIX, free_running=True)


def test_the_header_serves_a_users_own_loop_whatever_the_names(limited, tmp_path):
    opened = read_bundle(limited)
    checks = tuple(Check(name, opened.checks[0].signal) for name in NAMES)
    project = write_project(replace(opened, checks=checks), tmp_path, POSIX)
    (tmp_path / "main.c").write_text(USER)
    subprocess.run(["cc", *project.flags, "-O0", *project.sources], cwd=tmp_path, check=True)
    states, *names = subprocess.check_output(tmp_path / "a.out").decode().split("|")
    assert (states[0], states[-1], names) == ("0", "3", NAMES)
