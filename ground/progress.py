"""How long jobs say where they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # what is under way, steps done, steps in all


def unreported(doing: str, done: int, total: int) -> None:
    """The `Progress` of a caller that doesn't ask."""
