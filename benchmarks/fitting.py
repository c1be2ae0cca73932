"""Races two trainers to the same error."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TypeAlias

from benchmarks.harness import Race, best_seconds
from benchmarks.tasks import Task
from ground.models import Regressor

Curve: TypeAlias = Sequence[tuple[float, float]]  # seconds, and test RMSE, at each checkpoint

_EQUAL_ERROR = 1.05


def curve_of(models: Iterable[Regressor], task: Task, repeats: int) -> Curve:
    """A checkpoint for each model, which is timed through the whole of `fit`."""
    return [
        (
            best_seconds(partial(model.fit, task.x_train, task.y_train), repeats),
            task.rmse(model.predict(task.x_test)),
        )
        for model in models
    ]


def to_equal_error(what: str, ours: Curve, peer: str, theirs: Curve, target: float) -> Race:
    """The goal is within 5% of the least error that both reach."""
    least = [min(error for _, error in curve) for curve in (ours, theirs)]
    goal = _EQUAL_ERROR * max(least)
    our_s, their_s = (min(s for s, error in curve if error <= goal) for curve in (ours, theirs))
    what = f"{what}, to RMSE {goal:.3g}"
    return Race(what, our_s, f"{peer} (best {least[1]:.3g})", their_s, target)
