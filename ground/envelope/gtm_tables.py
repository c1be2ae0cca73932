"""Samples NASA's aerodynamic database for the GTM, over the range in which it is trimmed."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import interpn
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ground.arrays import Floats
from ground.envelope.fit import WHOLE, Table
from onboard.errors import InputError

DAMAGE_CASES = (
    "no_rudder",
    "no_fin",
    "no_left_flap",
    "no_left_wingtip",
    "no_left_elevator",
    "no_left_stabiliser",
)
_REACHES = (10, 0.02, 0.0025, 0.02, 20, 20, 30)  # of each variable after alpha
_LONGITUDINAL, _LATERAL = [0, 2, 4], [1, 3, 5]
_MIRROR = np.array([1, -1, 1, -1, 1, -1])


def read_gtm_tables(path: Path) -> dict[str, Table]:
    """From T2_polynomial_aerodatabase.mat, with the stabiliser at zero and flaps and gear up."""
    x = _samples()
    try:
        with path.open("rb") as file:
            base = loadmat(file, simplify_cells=True)
        damping = _damping(base, x)
        tables = {WHOLE: Table(x, _static(base, x) + damping.sum(axis=1))}
        for case, name in enumerate(DAMAGE_CASES):
            tables[name] = Table(x, _damage(base["dC6_damage"], case, x, damping))
    except (KeyError, ValueError, IndexError, MatReadError, NotImplementedError):
        raise InputError(f"{path}: not the GTM's database. Give other tables as CSV.") from None
    return tables


def _samples() -> Floats:
    """The model has no cross terms, so one variable moves at a time, at several angles of attack.
    Alpha's own sweep, which sets every trim, has most of the rows."""
    rows = [np.outer(np.linspace(0, 11, 1101), np.eye(8)[0])]
    for unit, reach in zip(np.eye(8)[1:], _REACHES, strict=True):
        sweep = np.outer(np.linspace(-reach, reach, 9), unit)
        rows += [sweep + alpha * np.eye(8)[0] for alpha in (2, 4, 6, 8)]
    return np.vstack(rows)


def _look_up(table: dict[str, Any], data: Floats | None = None, **at: Floats) -> Floats:
    axes = [np.array(table[name], float) for name in at]
    return interpn(axes, table["data"] if data is None else data, np.column_stack([*at.values()]))


def _static(base: dict[str, Any], x: Floats) -> Floats:
    alpha, beta, *_, aileron, elevator, rudder = x.T
    total = _look_up(base["C6_bas"], alpha=alpha, beta=beta)
    total[:, _LONGITUDINAL] += _look_up(
        base["dC3_ele"], alpha=alpha, beta=beta, stab=0 * alpha, elev=elevator
    )
    # The tables hold only the right aileron, and only negative rudder.
    total += _look_up(base["dC6_ail"], alpha=alpha, beta=beta, ail=aileron)
    total += _look_up(base["dC6_ail"], alpha=alpha, beta=-beta, ail=-aileron) * _MIRROR
    side = np.where(rudder > 0, -1, 1)
    yawing = _look_up(base["dC6_rud"], alpha=alpha, beta=side * beta, rud=side * rudder)
    return total + np.where(rudder[:, None] > 0, yawing * _MIRROR, yawing)


def _damping(base: dict[str, Any], x: Floats) -> Floats:
    """What each of p, q and r adds, (rows, 3, 6)."""
    added = np.zeros((len(x), 3, 6))
    for k, rate in enumerate("pqr"):
        table, axis = base[f"dC3_{rate}"], f"{rate}hat"
        still, turning = (
            _look_up(table, None, alpha=x[:, 0], **{axis: at}) for at in (0 * x[:, 0], x[:, 2 + k])
        )
        added[:, k, _LONGITUDINAL if rate == "q" else _LATERAL] = turning - still
    return added


def _damage(tables: dict[str, Any], case: int, x: Floats, damping: Floats) -> Floats:
    static = _look_up(tables["bas"], tables["bas"]["data"][:, :, case], alpha=x[:, 0], beta=x[:, 1])
    scale, slope = (
        _look_up(tables[name], tables[name]["data"][:, case], alpha=x[:, 0])
        for name in ("ddscale", "ddinc")
    )
    return static + ((scale - 1) * damping + slope * x[:, 2:5, None]).sum(axis=1)
