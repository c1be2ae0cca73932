"""Replaces the installed bundle so that, whenever power fails, the old or the new one is whole."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path

from onboard.bundle import Bundle, file_crc, read_bundle
from onboard.engine import Engine
from onboard.errors import InputError
from onboard.files import locked, replacing, sync_folder


def previous_path(path: Path) -> Path:
    return path.parent / f"{path.name}.previous"


def read_or_previous(path: Path) -> tuple[Bundle, InputError | OSError | None]:
    """The bundle and None or, if it is unusable, the last good one and the reason."""
    try:
        return read_bundle(path), None
    except (InputError, OSError) as error:
        if (previous := _usable(previous_path(path))) is None:
            raise
        return previous, error


def check_fits(new: Bundle, running: Bundle) -> None:
    """Refuse a bundle that the sensors, as they are set up for the running one, can't feed."""
    for now, before in zip_longest(_needs(new), _needs(running), fillvalue="no more channels"):
        if now != before:
            raise InputError(
                f"{new.path}: it has {now}, where {running.path} has {before}. To change what the"
                " sensors send, stop the monitor and copy the bundle into place."
            )


def install(source: Path, target: Path) -> Bundle:
    """Put `source` in `target`'s place, and keep what was there if that was good."""
    new = read_bundle(source)
    with _updating(target):
        current = _usable(target)
        if reference := current or _usable(previous_path(target)):
            check_fits(new, reference)
        if current and current.crc != new.crc:
            _copy(current, previous_path(target))
        _copy(new, target)
    return new


def roll_back(target: Path) -> Bundle:
    """Put the last good bundle back. It also stays the last good one."""
    if not previous_path(target).exists():
        raise InputError(f"{target}: there is no previous bundle. Give one to --install.")
    with _updating(target):
        previous = read_bundle(previous_path(target))
        _copy(previous, target)
    return previous


@contextmanager
def _updating(target: Path) -> Iterator[None]:
    """Be the only one to write the target, and clear up after any who died doing so."""
    if target.suffix != ".fwb":
        raise InputError(f"{target}: not a bundle's name. Give one that ends in .fwb.")
    lock = target.with_name(f".{target.name}.lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.touch()
    with locked(lock, "is updating this bundle. Try again"):
        for partial in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
            partial.unlink()
        yield


def _needs(bundle: Bundle) -> list[str]:
    base_id = Engine(bundle.table).table.header.base_id
    channels = [
        f'channel {k} "{name}" in "{info.get("unit", "")}"'
        for k, (name, info) in enumerate(
            zip(bundle.sensors, bundle.manifest["channels"], strict=False)
        )
    ]
    return [f"a rate of {bundle.rate_hz} Hz", f"base identifier {base_id:#x}", *channels]


def _usable(path: Path) -> Bundle | None:
    try:
        return read_bundle(path)
    except (InputError, OSError):
        return None


def _copy(bundle: Bundle, target: Path) -> None:
    with bundle.path.open("rb") as source, replacing(target) as copy:
        shutil.copyfileobj(source, copy)
        if file_crc(source) != bundle.crc:
            raise InputError(f"{bundle.path}: it changed while it was being checked. Try again.")
    sync_folder(target.parent)
