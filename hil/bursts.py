"""The frames of a run, grouped by when they are sent, and how many there may be."""

from dataclasses import dataclass
from pathlib import Path

from hil.wire import Message
from onboard.errors import InputError

MAX_FRAMES, MAX_TICKS = 20_000_000, 2_000_000


@dataclass(frozen=True, slots=True)
class Burst:
    """Frames that are sent together, `at_s` after the start.

    held_s: a delay on the link. restart: the target is restarted first.
    """

    at_s: float
    messages: list[Message]
    held_s: float = 0.0
    restart: bool = False


def check_size(path: Path, frames: float, ticks: float = 0) -> None:
    if frames > MAX_FRAMES or ticks > MAX_TICKS:
        raise InputError(
            f"{path}: a run of over {MAX_FRAMES:,} frames or {MAX_TICKS:,} ticks. Shorten it, or"
            " set duration_s in a scenario."
        )
