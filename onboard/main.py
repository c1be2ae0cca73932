"""The `faultwing-onboard` command."""

import argparse
import signal
import sys
from contextlib import closing

from onboard.errors import BAD_INPUT_STATUS, InputError, one_line
from onboard.loop import SynchronousLoop
from onboard.monitor import Event, Monitor
from onboard.ports import DEFAULT_BAUD, CanPort, Port, SerialLine, SerialPort

LINK_LOST_STATUS = 1


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        monitor = Monitor(arguments.bundle)
        port = _open_port(arguments)
    except (InputError, OSError) as error:
        print(one_line(error), file=sys.stderr)
        return BAD_INPUT_STATUS
    loop = SynchronousLoop(monitor, port, _print_event)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with closing(port):
            while True:
                loop.poll()
    except KeyboardInterrupt:
        counts = ", ".join(f"{count} {name}" for name, count in loop.counts.items())
        print(f"Stopped. Frames: {counts}.", file=sys.stderr)
        return 0
    except OSError as error:
        print(f"{arguments.serial or arguments.can}: the link was lost ({error}).", file=sys.stderr)
        return LINK_LOST_STATUS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faultwing-onboard", description="Run a bundle on a serial line or a CAN bus."
    )
    parser.add_argument("bundle", metavar="MODEL.fwb")
    link = parser.add_mutually_exclusive_group(required=True)
    link.add_argument("--serial", metavar="URL", help="a device or pyserial URL")
    link.add_argument("--can", metavar="INTERFACE:CHANNEL", help="such as socketcan:can0")
    parser.add_argument("--baud", type=int, default=DEFAULT_BAUD, help="default: %(default)s")
    parser.add_argument(
        "--can-option",
        metavar="KEY=VALUE",
        type=_option,
        action="append",
        default=[],
        help="passed to python-can, such as bitrate=500000",
    )
    return parser


def _option(text: str) -> tuple[str, object]:
    from can.util import cast_from_string

    key, value = text.split("=", 1)
    return key, cast_from_string(value)


def _open_port(arguments: argparse.Namespace) -> Port:
    if arguments.serial is not None:
        return SerialPort(SerialLine(arguments.serial, arguments.baud))
    return CanPort(arguments.can, dict(arguments.can_option))


def _print_event(event: Event) -> None:
    print(f"tick {event.tick}: {event.check} {event.state}", flush=True)
