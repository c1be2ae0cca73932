"""Every command, whole, on a small and a large input: simulated turbofan flights, mostly.

The baseline is a Python that starts and reads the same logs with polars. The peak memory is of the
command's own process.
"""

import shlex
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import Context, Race, Rows, best_seconds, command, measured
from benchmarks.harness import measured_command as run
from benchmarks.sensors import onboard
from ground.evaluate.replay import Replayer

_SIZES = {"small": (8, 1, 256, 20), "large": (80, 12, 2048, 400)}
_READ = "import polars; [polars.read_csv(path) for path in sys.argv[1:]]"
_LABELLED = "flights --labels flights/labels.csv"

# The command, and what it reads.
_COMMANDS = [
    ("simulate turbofan -o healthy --runs {healthy} --seed 11", ""),
    ("simulate turbofan -o flights --runs {each} --seed 12 --fault all", ""),
    ("inspect flights", "flights"),
    ("inspect healthy --plot inspect.html", "healthy"),
    ("init healthy -o monitor.toml", "healthy"),
    ("train monitor.toml healthy -o model.fwb", "healthy"),
    ("show model.fwb", ""),
    ("replay model.fwb flights", "flights"),
    (f"evaluate model.fwb {_LABELLED}", "flights"),
    (f"evaluate model.fwb {_LABELLED} --report report.html", "flights"),
    ("compare model.fwb model.fwb flights", "flights"),
    (f"campaign model.fwb {_LABELLED}", "flights"),
    (f"evidence model.fwb {_LABELLED} -o evidence.html", "flights"),
    (f"factors {_LABELLED}", "flights"),
    ("signatures healthy --channel EGT --window 200", "healthy"),
    ("hil model.fwb {log}", ""),
    ("events record", ""),
    ("firmware model.fwb -o firmware", ""),
    ("envelope sweep -o sweep --cases {cases}", ""),
    ("envelope train -o bank.npz --sweep sweep --cases {cases}", ""),
    ("envelope evaluate --cases {cases}", ""),
]
_FORECASTS = [
    ("forecast train healthy --inputs PLA,N1,N2,EGT --targets EGT --rate 1 -o egt.onnx"
     " --members 1 --steps {steps}", "healthy"),
    ("forecast predict egt.onnx {log} -o egt.csv", ""),
]  # fmt: skip
_OF_ONE_SIZE = [
    "demo",
    "envelope trim --speed-kt 80 --altitude-ft 800",
    "envelope plot -o envelope.png --failure left_engine",
]


def measure(context: Context) -> Rows:
    yield Race("faultwing --help", best_seconds(lambda: command("--help"), 9), "the limit", 0.15, 1)
    with chdir(context.scratch):
        for line in _OF_ONE_SIZE:
            yield _race(line, "", "")
        if context.data:
            tables = shlex.quote(str(context.data / "gtm/T2_polynomial_aerodatabase.mat"))
            yield _race(f"envelope fit {tables} -o gtm.toml", "", "")
    for size, counts in _SIZES.items():
        (context.scratch / size).mkdir()
        with chdir(context.scratch / size):
            values = dict(zip(["healthy", "each", "cases", "steps"], counts, strict=True))
            for line, reads in _COMMANDS + _FORECASTS * bool(find_spec("torch")):
                if line.startswith("events"):
                    _record(Path("model.fwb"), sorted(Path("flights").glob("*vsv*"))[: counts[1]])
                log = min(Path("healthy").glob("turbofan*"), default="")
                yield _race(line.format(log=log, **values), reads, f", {size}")


def _race(line: str, reads: str, size: str) -> Race:
    words = shlex.split(line)
    seconds, mib = run(*words)
    name = " ".join(words[: 1 + (words[0] in ("envelope", "forecast"))])
    name += "".join(f" {word}" for word in words if word in ("--plot", "--report", "--fault"))
    logs = list(Path(reads).glob("turbofan*")) if reads else []
    baseline = f"polars on {len(logs)} logs", measured(_READ, *logs)[0]
    return Race(f"{name}{size} ({mib:.0f} MiB)", seconds, *baseline)


def _record(bundle: Path, logs: list[Path]) -> None:
    replayer, tick = Replayer(bundle), 0
    with onboard(bundle, "--record", "record") as (process, sensors):
        for samples in (replayer.align(replayer.read(log)).samples for log in logs):
            for first in range(0, len(samples), 50):
                sensors.run(tick + first, samples[first : first + 50])
            tick += len(samples)
        process.terminate()
        process.wait()
