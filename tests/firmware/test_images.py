"""What an image links, how it is measured, and that each of those checks can fail."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.firmware.boards import CORTEX_M4, EMULATED
from ground.firmware.bound import UnboundedError, Walker
from ground.firmware.build import cross_build
from ground.firmware.flow import flow_of
from ground.firmware.project import STUBS, Project, write_project
from hil.emulation.boot import boot, sensor_bytes
from hil.emulation.machine import Machine, Processor
from hil.emulation.measure import instruction_bound, self_test_rows
from hil.emulation.work import as_ticks, instructions
from onboard import read_bundle
from onboard._core import lib
from tests.core.specimens import specimen

INTEGER_HELPERS = re.compile(
    r"memcpy|memset|__aeabi_(mem(cpy|set|clr)[48]?|u?[il]div(mod)?|lmul|llsl|llsr|lasr"
    r"|unwind_cpp_pr\d)|__(u?(div|mod|divmod)|mul|ashl|ashr|lshr|clz|ctz)[sd]i[234]"
    r"|compiler_rt\.udivmod\.divwide\w*|__clzsi2_thumb1"
)


def foreign_functions(image):
    """Those that neither our sources define nor the compiler's integer helpers include."""
    ours = "".join(path.read_text() for path in STUBS.rglob("*.c*"))
    names = {re.sub(r"^compiler_rt\.\w+\.(?=__)", "", name) for name in image.functions}
    helpers = {name for name in names if INTEGER_HELPERS.fullmatch(name)}
    return {name for name in names - helpers if not re.search(rf"(?m)^\w.*\b{name}\(", ours)}


@pytest.fixture(scope="module")
def probes(bundle, tmp_path_factory):
    class Probes(Project):
        sources = (str(Path(__file__).with_name("probes.c")), "core/fw_frame.c")

    project = write_project(read_bundle(bundle), tmp_path_factory.mktemp("probes"), CORTEX_M4)
    return [cross_build(Probes(project.folder), board) for board in EMULATED]


def test_no_float_heap_or_library_routine_is_linked(images, probes):
    for image, planted in zip(images, probes, strict=True):
        assert foreign_functions(image) == set()
        assert foreign_functions(planted) & {"__aeabi_fmul", "__mulsf3"}


def counted(image, function, argument):
    processor = Processor(image)
    with processor.counting() as blocks:
        processor.call(function, argument)
    return sum(blocks)


def test_the_bound_is_the_count_of_the_longest_path(probes):
    for image in probes:
        walker, ram = Walker(image, {}, 100), image.board.ram_at
        assert walker.bound("straight", [ram]).instructions == counted(image, "straight", ram)
        bound = walker.bound("forked", [None])
        assert bound.instructions == counted(image, "forked", 2**20 - 1)
        assert bound.instructions >= counted(image, "forked", 0)
        assert 160 <= bound.stack_bytes <= 192


def test_a_loop_that_only_data_ends_has_no_bound(probes):
    for image in probes:
        walker = Walker(image, {}, 200)
        assert walker.bound("endless", [27]).instructions == counted(image, "endless", 27)
        with pytest.raises(UnboundedError, match="endless has a loop"):
            walker.bound("endless", [None])


@given(st.lists(st.lists(st.integers(0, 7), max_size=2), min_size=8, max_size=8))
def test_in_any_flow_a_path_moves_on_or_waits_to_go_round(edges):
    flow = flow_of(0, edges.__getitem__)
    for source, place in flow.places.items():
        assert all(flow.place(source, target) > place for target in edges[source])
        assert all(flow.addresses[flow.place(source, target)] == target for target in edges[source])


def test_the_bound_for_a_bundle_is_close(bundle, images):
    opened = read_bundle(bundle)
    ticks = list(as_ticks(np.resize(self_test_rows(opened), (200, len(opened.channels)))))
    most = max(instructions(Machine(images[0], opened.table), ticks, warm_up=180))
    assert most <= instruction_bound(opened) < 1.3 * most


def test_the_stack_is_no_less_than_painting_shows(bundle, images):
    opened = read_bundle(bundle)
    for image in images:
        machine = Machine(image, opened.table)
        machine.exercise(self_test_rows(opened), 100)
        painted = len(machine.core.mem_read(machine.stack_top - 2048, 2048 - 16).lstrip(b"\0"))
        assert painted <= boot(image, sensor_bytes(machine.host, [])).stack_bytes < painted + 128


def test_unused_operations_are_left_out_and_then_refused(bundle, images, tmp_path):
    lean = cross_build(write_project(read_bundle(bundle), tmp_path, CORTEX_M4), CORTEX_M4)
    whole = images[0]
    assert "kalman_run" in whole.functions.keys() - lean.functions.keys()
    for table in (specimen("kalman"), specimen("guard", on_a_bus=True)):
        assert Machine(lean, table.content).status == lib.FW_UNSUPPORTED
        assert Machine(whole, table.content).status == lib.FW_OK
