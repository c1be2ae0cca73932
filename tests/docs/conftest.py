import shutil
import struct

import numpy as np
import pytest

from tests.docs.manual import ROOT
from tests.support import faultwing, plant_columns, write_csv

SPEC = """
rate_hz = 1
dbc = "vehicle.dbc"
[channels]
CV = { unit = "%", signal = "Valve.CV" }
X = { unit = "%", signal = "Valve.X" }
[checks]
position = { kind = "residual", output = "X", inputs = ["CV"], lags_s = [2], model = "linear" }
"""
DBC = """
VERSION ""
BO_ 256 Valve: 4 Vector__XXX
 SG_ CV : 0|16@1- (0.01,0) [0|0] "%" Vector__XXX
 SG_ X : 16|16@1- (0.01,0) [0|0] "%" Vector__XXX
BO_ 257 Engine: 1 Vector__XXX
 SG_ OilTemperature : 0|8@1+ (1,0) [0|0] "degC" Vector__XXX
BO_ 258 Power: 1 Vector__XXX
 SG_ BusVoltage : 0|8@1+ (0.2,0) [0|0] "V" Vector__XXX
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 65535;
BA_DEF_DEF_ "GenMsgCycleTime" 100;
"""
SCENARIO = """
[faults]
offset = { kind = "bias", channel = "X", start_s = 30, amount = 8 }
[requirements]
unhurried = { kind = "deadline", max_ms = 60_000 }
"""


def _valve(rows, seed):
    columns = plant_columns(rows, seed)
    return {"time": columns["time"], "CV": columns["u"], "X": columns["y"]}


@pytest.fixture(scope="session")
def users_files(tmp_path_factory):
    """What the manual supposes that its reader has, under the names that it uses."""
    folder = tmp_path_factory.mktemp("user")
    texts = {"monitor.toml": SPEC, "vehicle.dbc": DBC, "bias.toml": SCENARIO}
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "examples").symlink_to(ROOT / "examples")
    shutil.copytree(ROOT / "tests/onboard/samples", folder / "rec")

    for name, seeds in {"healthy": [0, 1], "unseen": [2], "flights": range(3, 8)}.items():
        (folder / name).mkdir()
        for seed in seeds:
            write_csv(folder / name / f"{name}{seed}.csv", _valve(400, seed))
        (folder / name / "labels.csv").write_text("log,start,end,fault\n")
    flight = _valve(60, 8)
    write_csv(folder / "flight7.csv", flight)
    with (folder / "candump.log").open("w") as capture:
        for time, *values in zip(*flight.values(), strict=True):
            data = struct.pack("<hh", *(round(100 * value) for value in values))
            capture.write(f"({time:.6f}) can0 100#{data.hex()}\n")

    shutil.copy(ROOT / "ground/envelope/gtm.toml", folder / "mine.toml")
    alpha = np.linspace(0, 10, 20)
    coefficients = dict.fromkeys(["CX", "CY", "CZ", "Cl", "Cm", "Cn"], -0.01 * alpha)
    write_csv(folder / "tables.csv", {"alpha_deg": alpha} | coefficients)

    model = folder / "model.fwb"
    outcome = faultwing("train", folder / "monitor.toml", folder / "healthy", "-o", model)
    assert outcome.status == 0, outcome.err
    shutil.copy(model, folder / "new.fwb")
    return folder
