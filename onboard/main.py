"""The `faultwing-onboard` command."""

import argparse
import gc
import json
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from onboard import scheduling, update
from onboard.can_port import CanPort, parse_can_options
from onboard.errors import BAD_INPUT_STATUS, InputError, one_line
from onboard.files import replacing
from onboard.loop import FreeRunningLoop
from onboard.monitor import Monitor
from onboard.ports import DEFAULT_BAUD, Port, SerialLine, SerialPort
from onboard.runtime import Runtime, Settings

THREAD_DIED_STATUS, INTERRUPTED_STATUS = 1, 130
_LIBRARIES = {"can": "python-can", "serial": "pyserial"}
# The longest that a thread may keep the interpreter from one that has a tick to run.
_SWITCH_S = 0.0002


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if arguments.record_inputs and not arguments.record:
        parser.error("--record-inputs needs --record DIR")
    if arguments.can_option and arguments.can is None:
        parser.error("--can-option needs --can INTERFACE:CHANNEL")
    try:
        if arguments.install or arguments.rollback:
            return _update(arguments)
        return _measure(arguments) if arguments.measure else _run(arguments)
    except (InputError, OSError) as error:
        print(one_line(error), file=sys.stderr)
    except ModuleNotFoundError as error:
        library = _LIBRARIES.get(error.name or "", error.name)
        print(f"This link needs another library: pip install {library}", file=sys.stderr)
    except KeyboardInterrupt:
        return INTERRUPTED_STATUS
    return BAD_INPUT_STATUS


def _run(arguments: argparse.Namespace) -> int:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, lambda number, _: signals.append(number))
    # Threads that store and send are started first, one step of priority below those that tick.
    _schedule(arguments, below=1)
    settings = Settings(*(getattr(arguments, name) for name in Settings._fields))
    with closing(Runtime(settings, partial(_open_port, arguments))) as runtime:
        _schedule(arguments)
        _steady(arguments)
        deaths = _watch_threads()
        runtime.announce()
        if isinstance(runtime.loop, FreeRunningLoop):
            threading.Thread(target=runtime.loop.keep_time, daemon=True).start()
        requests = {signal.SIGHUP: runtime.reload, signal.SIGUSR1: runtime.clear_latches}
        while not deaths:
            runtime.poll()
            while signals:
                if (request := requests.get(signal.Signals(signals.pop(0)))) is None:
                    return 0
                request()
    return THREAD_DIED_STATUS


def _watch_threads() -> list[threading.ExceptHookArgs]:
    """A list that fills if a thread dies. A monitor with a part missing must stop, and restart."""
    deaths: list[threading.ExceptHookArgs] = []
    print_traceback = threading.excepthook

    def on_death(death: threading.ExceptHookArgs) -> None:
        deaths.append(death)
        print_traceback(death)

    threading.excepthook = on_death
    return deaths


def _schedule(arguments: argparse.Namespace, below: int = 0) -> None:
    if arguments.cpu is not None:
        scheduling.pin_to_cpu(arguments.cpu)
    if arguments.priority is not None:
        scheduling.set_priority(arguments.priority - below)


def _steady(arguments: argparse.Namespace) -> None:
    if arguments.lock_memory:
        scheduling.lock_memory()
    sys.setswitchinterval(_SWITCH_S)
    # Ticks free all that they allocate, so they never trigger the collector. Should a reconnection
    # or an update do so, it has only their few objects to look at.
    gc.freeze()


def _update(arguments: argparse.Namespace) -> int:
    target = arguments.bundle
    bundle = (
        update.install(arguments.install, target) if arguments.install else update.roll_back(target)
    )
    print(f"{target} is now bundle {bundle.crc:08X}. A running monitor swaps to it on SIGHUP.")
    return 0


def _measure(arguments: argparse.Namespace) -> int:
    from onboard.measure import measure

    monitor = Monitor(arguments.bundle)
    # Any other name may be that of a bundle or a log, which would be lost.
    if arguments.measure.suffix != ".json":
        raise InputError(f"--measure {arguments.measure}: give a name that ends in .json.")
    _schedule(arguments)
    _steady(arguments)
    with replacing(arguments.measure) as file:
        result = measure(monitor, arguments.measure_s)
        file.write(json.dumps(result, indent=1).encode())
    for name, key in [("Tick time", "tick_us"), ("Wake-up delay", "wake_us")]:
        print(f"{name}, us: " + ", ".join(f"{k} {value:g}" for k, value in result[key].items()))
    print(f"Overruns: {result['overruns']}. Skipped: {result['skipped']}.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faultwing-onboard",
        description="Run a bundle on a serial line or a CAN bus.",
        epilog="SIGTERM stops it, SIGHUP swaps to a new bundle, SIGUSR1 clears latched faults.",
    )
    parser.add_argument("bundle", metavar="MODEL.fwb", type=Path)
    add = (
        parser.add_argument_group("one of").add_mutually_exclusive_group(required=True).add_argument
    )
    add("--serial", metavar="URL", help="a device or pyserial URL")
    add("--can", metavar="INTERFACE:CHANNEL", help="such as socketcan:can0")
    add("--install", metavar="NEW.fwb", type=Path, help="check it, and put it in MODEL.fwb's place")
    add("--rollback", action="store_true", help="put the last good bundle back")
    add("--measure", metavar="FILE.json", type=Path, help="time ticks and wake-ups on this board")

    add = parser.add_argument_group("link").add_argument
    add(
        "--baud",
        type=_within(int, 50, 100_000_000),
        default=DEFAULT_BAUD,
        help="default: %(default)s",
    )
    add(
        "--can-option",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="passed to python-can, such as bitrate=500000",
    )
    add("--heartbeat-s", metavar="S", type=_within(float, 0.02, 3600), help="default: %(default)s")

    add = parser.add_argument_group("timing").add_argument
    add("--free-running", action="store_true", help="tick on this clock, not on sync frames")
    add("--priority", metavar="2..99", type=_within(int, 2, 99), help="real-time (SCHED_FIFO)")
    add("--cpu", metavar="N", type=int, help="run on this CPU only")
    add("--lock-memory", action="store_true", help="keep the process from being paged out")
    add("--measure-s", metavar="S", type=_within(float, 0.01, 86_400), help="default: %(default)s")

    add = parser.add_argument_group("flight recorder").add_argument
    add("--record", metavar="DIR", type=Path, help="record events and freeze frames here")
    add("--record-inputs", action="store_true", help="also record every tick's inputs")
    add("--record-mib", metavar="N", type=_within(int, 16, 1 << 20), help="default: %(default)s")
    parser.set_defaults(measure_s=30, **Settings._field_defaults)
    return parser


def _within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"give a number from {low} to {high}")
        return value

    return number


def _open_port(arguments: argparse.Namespace) -> Port:
    if arguments.serial is not None:
        return SerialPort(SerialLine(arguments.serial, arguments.baud))
    # python-can loads this, where it is installed, to read files. It takes 120 MiB and a second.
    sys.modules.setdefault("asammdf", None)  # type: ignore[arg-type]
    return CanPort(arguments.can, parse_can_options(arguments.can_option))
