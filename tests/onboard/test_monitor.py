import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from ground.evaluate.replay import Replayer
from ground.export.bundle import write_bundle
from onboard import InputError, Monitor, read_bundle
from onboard.main import main


def test_stepping_by_name_and_by_position_gives_replays_events(bundle, faulty_log):
    replayer = Replayer(bundle)
    log = replayer.read(faulty_log)
    expected, rows = replayer.replay(log).events, replayer.align(log).samples.tolist()
    monitor = Monitor(bundle)
    assert [event for row in rows for event in monitor.step(row)] == expected
    monitor.reset()
    named = [{n: v for n, v in zip("uyz", row, strict=True) if not np.isnan(v)} for row in rows]
    assert [event for row in named for event in monitor.step(row)] == expected
    assert monitor.states["gain"] == "fault"


def test_a_wrong_channel_or_count_is_named(bundle):
    with pytest.raises(InputError, match=r'no channel "Y"\. The closest is "y"'):
        Monitor(bundle).step({"Y": 1.0})
    with pytest.raises(InputError, match="each of u, y, z"):
        Monitor(bundle).step([1.0])


def edited_manifest(**changes):
    return lambda m: m | {"manifest.json": json.dumps(json.loads(m["manifest.json"]) | changes)}


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda m: m | {"table.bin": m["table.bin"][:-4]}, "wrong length"),
        (lambda m: m | {"selftest.bin": m["selftest.bin"][:-4] + b"1234"}, "self-test"),
        (lambda m: m | {"selftest.bin": b""}, "self-test"),
        (lambda m: m | {"manifest.json": b"[]"}, "malformed"),
        (lambda m: m | {"../run.py": b""}, "doesn't belong"),
        (lambda m: {"table.bin": m["table.bin"]}, "manifest.json"),
        (edited_manifest(format=99), "format 99.*Upgrade"),
        (edited_manifest(identity=1), "doesn't describe"),
        (edited_manifest(checks=[{"name": "x", "signal": 0}]), "doesn't describe"),
    ],
)
def test_a_damaged_bundle_is_refused_with_its_reason(bundle, tmp_path, edit, reason):
    with zipfile.ZipFile(bundle) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    write_bundle(tmp_path / "bad.fwb", edit(members))
    with pytest.raises(InputError, match=f"bad.fwb.*{reason}"):
        read_bundle(tmp_path / "bad.fwb")


def test_damage_anywhere_in_the_file_is_refused_or_harmless(bundle, tmp_path):
    content, good, refused = bundle.read_bytes(), read_bundle(bundle), 0
    for at in [*range(0, len(content), 37), *range(len(content) - 600, len(content))]:
        (tmp_path / "bad.fwb").write_bytes(
            content[:at] + bytes([content[at] ^ 129]) + content[at + 1 :]
        )
        try:
            opened = read_bundle(tmp_path / "bad.fwb")
        except InputError:
            refused += 1
        else:
            assert (opened.table, opened.manifest) == (good.table, good.manifest)
    assert refused > 100


@pytest.mark.parametrize(
    "link",
    [
        ["--serial", "/no/such/tty"],
        ["--serial", "loop://?no=such"],
        ["--can", "nonesuch:0"],
        ["--can", "x"],
    ],
)
def test_a_link_that_cannot_open_gives_one_line(bundle, capsys, link):
    assert main([str(bundle), *link]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(link[1])


def test_a_folder_in_place_of_the_bundle_gives_one_line(capsys):
    assert main([".", "--serial", "loop://"]) == 2
    assert capsys.readouterr().err.startswith(".: Is a directory.")


def test_the_serial_runtime_imports_nothing_heavy(bundle):
    script = (
        "import sys, onboard.main as m\nline = m.SerialLine('loop://')\n"
        f"m.Runtime(m.Settings(m.Path({str(bundle)!r})), lambda: m.SerialPort(line))"
        ".poll()\nprint(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "serial" in modules
    assert not {"numpy", "can", "onnxruntime", "pydantic", "ground", "hashlib", "ctypes"} & set(
        modules
    )


def test_ticks_that_are_rewound_leave_no_trace(bundle):
    straight, detoured = Monitor(bundle), Monitor(bundle)
    for tick in range(60):
        with detoured.engine.rewinding():
            detoured.engine.exercise(bytes(4 * detoured.engine.channel_count), 9)
        for monitor in (straight, detoured):
            monitor.step({"u": tick / 60, "y": 20.0, "z": 0.0})
        assert (detoured.tick, detoured.engine.signals) == (tick, straight.engine.signals)
