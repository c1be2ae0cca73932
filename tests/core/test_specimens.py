"""What must hold for every operation, whatever it computes."""

import numpy as np
import pytest

from ground.export.table import run_whole
from hil.emulation.work import hostile_rows
from onboard._core import ffi, lib
from onboard.engine import Engine, TableError
from tests.core.specimens import BUILDERS, CHANNELS, specimen
from tests.support import with_crc_repaired

ROWS = hostile_rows(np.random.default_rng(0).normal(size=(600, CHANNELS)), 600)


def changed(table, section, index, **fields):
    """The table with some fields of one record changed, and its CRC repaired."""
    engine = Engine(table)
    record = getattr(engine.table, section)[index]
    for name, value in fields.items():
        setattr(record, name, value)
    return with_crc_repaired(ffi.buffer(engine.table.header, len(table))[:])


@pytest.mark.parametrize("name", BUILDERS)
def test_outputs_are_causal_and_a_reset_forgets_everything(name):
    engine = Engine(specimen(name).content)
    taps = range(CHANNELS, engine.table.signal_count)
    whole = run_whole(engine, ROWS, taps)
    assert len(np.unique(whole[whole >= -lib.FW_MAX])) > 1 or name == "unchanged"
    assert np.array_equal(run_whole(engine, ROWS[:400], taps), whole[:400])


def test_digests_part_at_the_first_tick_that_differs_and_a_bad_tap_is_refused():
    engine, nothing = Engine(specimen("lowpass").content), np.empty(0, np.int32)
    rows, digests = ROWS[:20].copy(), np.empty((2, 20), np.uint32)
    for run in digests:
        engine.reset()
        engine.run(rows, 20, [], nothing, run)
        rows[12, 0] += 0.5
    assert (digests[0] != digests[1]).tolist() == [False] * 12 + [True] * 8
    with pytest.raises(TableError, match="lacks a signal"):
        engine.run(rows, 20, [engine.table.signal_count], np.empty(20, np.int32))


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize("field", ["period", "inputs", "outputs"])
def test_an_operation_with_none_of_something_is_refused(name, field):
    table = specimen(name)
    with pytest.raises(TableError, match="out of range"):
        Engine(changed(table.content, "ops", len(table.ops) - 1, **{field: 0}))


@pytest.mark.parametrize(
    ("name", "fields", "refusal"),
    [
        ("median", {"opcode": 31}, "needs an operation"),
        ("median", {"params_at": 2**32 - 1}, "out of range"),
        ("rules", {"state_words": 0}, "out of range"),
        ("rank", {"outputs": 65_535}, "out of range"),
    ],
)
def test_an_operation_past_the_limits_is_refused(name, fields, refusal):
    table = specimen(name)
    with pytest.raises(TableError, match=refusal):
        Engine(changed(table.content, "ops", len(table.ops) - 1, **fields))
