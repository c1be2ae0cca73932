"""MATLAB files as NASA's DASHlink writes them: a struct for each parameter, with its own rate."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ground.logs.formats.streams import Stream


def read_mat(path: Path, _: str | None) -> Iterator[Stream]:
    from scipy.io import loadmat

    variables = loadmat(path, simplify_cells=True)
    others = []
    for name, struct in variables.items():
        if isinstance(struct, dict) and {"data", "Rate"} <= set(struct):
            values, unit = np.atleast_1d(struct["data"]), struct.get("Units")
            time = np.arange(len(values)) / float(struct["Rate"])
            yield Stream(name, time, {name: values}, {name: unit if isinstance(unit, str) else ""})
        elif not name.startswith("__"):
            others.append(name)
    if others:
        yield Stream("", note=f"passed over {', '.join(others)}: not structs of data and Rate.")
