"""Each format against its own library, on made-up files and on real ones."""

import can
import cantools
import numpy as np
import polars as pl
import pytest
from scipy.io import loadmat, savemat

from ground.evaluate.replay import Replayer
from ground.export.bus import dbc_text
from ground.logs import LogFormat, align, from_frame, read_log
from onboard import InputError
from tests.support import SPEC, build_bundle, faultwing, plant_columns, write_csv

DBC = """VERSION ""
BO_ 256 Engine: 4 ECU
 SG_ u : 0|16@1- (0.001,0) [0|0] "V" ECU
 SG_ y : 23|16@0+ (0.001,0) [0|0] "mm" ECU
"""


def write_capture(path, columns):
    message = cantools.database.load_string(DBC).messages[0]
    with can.Logger(path) as writer:
        for time, u, y in zip(*(columns[key] for key in ("time", "u", "y")), strict=True):
            frames = [(256, message.encode({"u": u, "y": y})), (7, b"1")]
            for number, data in frames:
                writer(can.Message(1e9 + time, number, is_extended_id=False, data=data, channel=0))
    return path


@pytest.mark.parametrize("suffix", [".log", ".asc", ".blf"])
def test_a_capture_gives_its_signals_and_counts_the_rest(tmp_path, suffix):
    columns = plant_columns(50)
    log = read_log(write_capture(tmp_path / f"bus{suffix}", columns), LogFormat(dbc=DBC))
    assert log.channel("Engine.y") == pytest.approx(columns["y"], abs=6e-4)
    assert log.times("Engine.u") - log.start == pytest.approx(columns["time"])
    assert (log.units["Engine.u"], "50 frames" in log.notes[0]) == ("V", True)


def test_a_bundle_carries_the_dbc_of_its_captures(tmp_path):
    (tmp_path / "bus.dbc").write_text(DBC)
    faulty = plant_columns(300, seed=1)
    faulty["y"][200:] += 2
    logs = [
        write_capture(tmp_path / f"{k}.log", c) for k, c in enumerate([plant_columns(900), faulty])
    ]
    assert "Give --dbc" in faultwing("inspect", logs[0]).err
    faultwing("init", logs[0], "--dbc", tmp_path / "bus.dbc", "-o", tmp_path / "specs/m.toml")
    faultwing("train", tmp_path / "specs/m.toml", logs[0], "-o", tmp_path / "m.fwb")
    (tmp_path / "bus.dbc").unlink()
    (log,) = faultwing("replay", tmp_path / "m.fwb", logs[1], "--json").json["logs"]
    assert log["diagnoses"][0]["time"] - 1e9 == pytest.approx(202, abs=2)


def test_channels_at_250_50_and_1_hz_align_causally(tmp_path):
    rates = {"fast": 250, "middle": 50, "slow": 1}
    structs = {name: {"data": np.arange(4 * hz) / hz, "Rate": hz} for name, hz in rates.items()}
    savemat(tmp_path / "log.mat", structs)
    samples = align(read_log(tmp_path / "log.mat"), list(rates), 10).samples
    assert samples[:, :2] == pytest.approx(np.arange(40)[:, None] / [10, 10])
    assert np.flatnonzero(~np.isnan(samples[:, 2])).tolist() == [0, 10, 20, 30]


def test_telemetry_from_one_of_four_motors_leaves_the_others_stale(tmp_path):
    motors = {f"m{k}": plant_columns(400, k)["y"] for k in range(4)}
    lines = [
        f'channels.{m} = {{}}\nchecks.{m} = {{ kind = "frozen", channel = "{m}" }}' for m in motors
    ]
    spec, time = "\n".join(["rate_hz = 1", *lines]), {"time": np.arange(400)}
    bundle = build_bundle(tmp_path / "m.fwb", spec, time | motors)
    silent = {name: np.full(400, np.nan) for name in motors} | {"m2": motors["m2"]}
    replay = Replayer(bundle).replay_file(write_csv(tmp_path / "one.csv", time | silent))
    assert [(event.check, event.state) for event in replay.events] == [("m2", "ok")]


def test_mdf_signals_keep_their_own_times(tmp_path):
    asammdf = pytest.importorskip("asammdf")
    with asammdf.MDF() as mdf:
        mdf.append(asammdf.Signal(np.arange(10.0), np.arange(10) / 10, name="a", unit="V"))
        mdf.append(asammdf.Signal(np.array([3, 4]), np.array([0.0, 0.5]), name="b"))
        mdf.save(tmp_path / "log.mf4")
    log = read_log(tmp_path / "log.mf4")
    assert (log.channel("b").tolist(), log.times("b").tolist(), log.units) == (
        [3, 4],
        [0, 0.5],
        {"a": "V"},
    )


@pytest.mark.parametrize("suffix", [".ulg", ".bin", ".tlog", ".blf", ".mf4", ".mat", ".log"])
@pytest.mark.parametrize("content", [b"", b"time,a\n0,1\n" * 30])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_file_of_another_kind_is_refused(tmp_path, suffix, content):
    (tmp_path / f"x{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"x{suffix}"):
        read_log(tmp_path / f"x{suffix}", LogFormat(dbc=DBC))


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,a\n2031-01-31,23:59:59,1\n2031-02-01,00:00:01,2\n",
        "Date;Time;a\n01.02.2031;23:59:59;1\n02.02.2031;00:00:01;2\n",
        "time,a\n01/02/2031 23:59:59,1\n01/03/2031 00:00:01,2\n",
        "#info, x=1\n#yyy-mm-dd, hh:mm:ss, V\n Lcl Date, Lcl Time, a\n , , 9\n"
        "2031-01-01, 10:00:00, 1\n2031-01-01, 10:00:02, 2\n",
    ],
)
def test_dates_as_people_write_them(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    log = read_log(tmp_path / "log.csv")
    assert (log.time.tolist(), log.channel("a").tolist()) == ([0, 2], [1, 2])


def test_frames_and_tables_with_no_time_column(tmp_path):
    (tmp_path / "log.csv").write_text("a\n1\n2\n3\n")
    at_2_hz, timed = LogFormat(row_rate_hz=2), {"time": [0.0, 0.5, 1.0], "a": [1, 2, 3]}
    logs = [read_log(tmp_path / "log.csv", at_2_hz), from_frame({"a": [1, 2, 3]}, "x", at_2_hz)]
    for log in [*logs, from_frame(pl.DataFrame(timed))]:
        assert {"time": log.time.tolist(), "a": log.channel("a").tolist()} == timed


def test_a_pandas_index_is_the_time():
    frame = pytest.importorskip("pandas").DataFrame({"time": [0, 0.5], "a": [1.0, None]})
    log = from_frame(frame.set_index("time"))
    assert (log.time.tolist(), np.isnan(log.channel("a")).tolist()) == ([0, 0.5], [False, True])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("piece_bytes", [3000, 7001])
def test_a_table_read_in_pieces_replays_as_it_does_whole(bundle, tmp_path, suffix, piece_bytes):
    columns = {name: np.repeat(values, 3) for name, values in plant_columns(400, seed=1).items()}
    columns["time"] = columns["time"] + np.tile([-0.6, -0.3, 0], 400) + 0.6
    columns["y"][800:] += 2
    columns["u"][np.random.default_rng(0).random(1200) < 0.3] = np.nan
    frame, path = pl.DataFrame(columns, nan_to_null=True), tmp_path / f"log{suffix}"
    getattr(frame, f"write_{suffix[1:]}")(path)
    whole = Replayer(bundle).replay(read_log(path))
    assert whole.alarms
    assert Replayer(bundle).replay_file(path, piece_bytes) == whole


def test_a_log_in_another_unit_than_trainings_is_refused(tmp_path):
    head, body = write_csv(tmp_path / "a.csv", plant_columns(400)).read_text().split("\n", 1)
    for name, unit in [("a.csv", "mm"), ("b.csv", "in")]:
        (tmp_path / name).write_text(f"{head}\ns,V,{unit},N\n{body}")
    (tmp_path / "m.toml").write_text(SPEC)
    faultwing("train", tmp_path / "m.toml", tmp_path / "a.csv", "-o", tmp_path / "m.fwb")
    assert (
        '"y" is in in, and in mm' in faultwing("replay", tmp_path / "m.fwb", tmp_path / "b.csv").err
    )


def assert_same(log, name, time, values):
    np.testing.assert_array_equal(log.channel(name), np.asarray(values, np.float32))
    np.testing.assert_allclose(log.times(name), time, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["sample_log_small.ulg", "sample_appended_multiple.ulg"])
def test_real_ulogs(data, name):
    path = data / "formats" / name
    topic = pytest.importorskip("pyulog").ULog(str(path)).get_dataset("actuator_outputs", 1).data
    assert_same(
        read_log(path),
        "actuator_outputs[1].output[0]",
        topic["timestamp"] / 1e6,
        topic["output[0]"],
    )


@pytest.mark.parametrize(
    ("name", "kind", "field"), [("log171.bin", "ATT", "Roll"), ("vtol.tlog", "ATTITUDE", "roll")]
)
def test_real_ardupilot_logs(data, name, kind, field):
    path = data / "formats" / name
    source = pytest.importorskip("pymavlink.mavutil").mavlink_connection(str(path))
    messages = list(iter(lambda: source.recv_match(type=kind), None))
    time, values = [m._timestamp for m in messages], [getattr(m, field) for m in messages]
    assert_same(read_log(path), f"{kind}.{field}", time, values)


@pytest.mark.parametrize(
    ("name", "dbc", "signal"),
    [
        ("can_sample.log", "sample_can_spec.dbc", "ID_140.THROTTLE"),
        ("bus_2021_12_05_10_11_59.blf", "TS_ThermoCouple.dbc", "Channel4Current.CurrentSig"),
        ("00000001-63BEF5CD.MF4", "gnss.dbc", "gnss_altitude.Altitude"),
    ],
)
def test_real_captures(data, name, dbc, signal):
    pytest.importorskip("asammdf" if name.endswith("MF4") else "can")
    path, text, (kind, field) = (
        data / "formats" / name,
        dbc_text(data / "formats" / dbc),
        signal.split("."),
    )
    messages = {
        m.frame_id: m for m in cantools.database.load_string(text).messages if m.name == kind
    }
    frames = [frame for frame in can.LogReader(path) if frame.arbitration_id in messages]
    values = [messages[f.arbitration_id].decode(bytes(f.data))[field] for f in frames]
    assert_same(read_log(path, LogFormat(dbc=text)), signal, [f.timestamp for f in frames], values)


def test_real_dashlink_and_garmin_logs(data):
    path = data / "formats/666200402020631.mat"
    egt = loadmat(path, simplify_cells=True)["EGT_1"]["data"]
    assert_same(read_log(path), "EGT_1", np.arange(len(egt)) / 4, egt)
    lines = (data / "g1000/after_0.csv").read_text().splitlines()
    column = [name.strip() for name in lines[2].split(",")].index("E1 EGT1")
    log = read_log(data / "g1000/after_0.csv")
    assert log.channel("E1 EGT1") == pytest.approx(
        [float(n.split(",")[column]) for n in lines[3:-1]]
    )
    assert log.units["E1 EGT1"] == "deg F"
