"""Checks that a table's times are those of one clock."""

import numpy as np

from ground.arrays import Floats, Mask
from ground.logs.sheet import Sheet
from onboard.errors import InputError

_WILD_GAP_RATIO, _WILD_GAP_S = 1000, 3600
_REORDER_STEPS = 10


def typical_step(time: Floats) -> float:
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if np.any(steps > 0) else 0.0


def check_one_clock(sheet: Sheet, time: Floats, channels: dict[str, Floats]) -> None:
    """Refuse times that can't be one run. Rows a little out of order are fine."""
    if len(time) < 3:
        return
    gaps = np.diff(time)
    in_order = gaps.min() >= 0
    ordered = time if in_order else np.sort(time)
    gaps = gaps if in_order else np.diff(ordered)
    widest = int(gaps.argmax())
    if gaps[widest] > max(_WILD_GAP_S, _WILD_GAP_RATIO * (gaps.sum() - gaps[widest])):
        raise _two_clocks(sheet, time, channels, time > ordered[widest])
    if in_order:
        return
    behind = np.maximum.accumulate(time) - time
    if len(rows := np.flatnonzero(behind > _REORDER_STEPS * typical_step(time))):
        row = int(rows[0])
        raise InputError(
            f"{sheet.place(row)}: time goes back from {time[row] + behind[row]:.14g} to"
            f" {time[row]:.14g} s. Sort the rows, or split the file where its clock restarts."
        )


def _two_clocks(sheet: Sheet, time: Floats, channels: dict[str, Floats], late: Mask) -> InputError:
    odd = late if late.sum() <= len(late) / 2 else ~late
    row = int(odd.argmax())
    alone = [
        f'"{name}"'
        for name, values in channels.items()
        if np.isnan(values[~odd]).all() and not np.isnan(values[odd]).all()
    ]
    remedy = (
        f"{', '.join(alone)} is on another clock; move it to that of the other channels."
        if alone
        else "Correct the time, or split the file there."
    )
    return InputError(
        f"{sheet.place(row)}: time {time[row]:.14g} s is far from the rest of the log, which is"
        f" near {time[~odd][0]:.14g} s. {remedy}"
    )
