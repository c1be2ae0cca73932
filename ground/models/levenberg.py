"""Levenberg-Marquardt on the normal equations."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from ground.arrays import Floats
from ground.models.base import solve_damped

_FIRST_DAMPING, _EASE, _STIFFEN, _MOST_TRIES = 1e-2, 4.0, 5.0, 10


class Costed(Protocol):
    @property
    def cost(self) -> float: ...


Point = TypeVar("Point", bound=Costed)


def descend(
    start: Point,
    linearise: Callable[[Point], tuple[Floats, Floats]],
    move: Callable[[Point, Floats], Point],
) -> Iterator[Point]:
    """Yield ever better points, until no step helps. The caller may stop sooner.

    `linearise` gives J'J and J'r at a point, where J is the Jacobian of the prediction and r
    is the target less the prediction. `move` takes a step and costs the result.
    """
    point, damping = start, _FIRST_DAMPING
    while True:
        curvature, slope = linearise(point)
        typical = max(float(curvature.diagonal().mean()), 1e-30)
        for _ in range(_MOST_TRIES):
            trial = move(point, solve_damped(curvature, slope, damping * typical))
            if trial.cost < point.cost:
                break
            damping *= _STIFFEN
        else:
            return
        point, damping = trial, damping / _EASE
        yield point
