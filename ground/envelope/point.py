"""One trim, in a pilot's units."""

from dataclasses import dataclass, field

import numpy as np

from ground.arrays import Floats
from ground.envelope.aircraft import Aircraft
from ground.envelope.dynamics import Airframe
from ground.envelope.trim import ALPHA, LIMITS, SIDESLIP, trim


@dataclass(frozen=True)
class Point:
    """The figures are None where no balance was found. growth_per_s is the fastest mode's."""

    flyable: bool = False
    reasons: list[str] = field(default_factory=list)
    stable: bool | None = None
    controllable: bool | None = None
    alpha_deg: float | None = None
    sideslip_deg: float | None = None
    bank_deg: float | None = None
    pitch_deg: float | None = None
    aileron_deg: float | None = None
    elevator_deg: float | None = None
    rudder_deg: float | None = None
    throttle_pct: float | None = None
    thrust_lb: float | None = None
    growth_per_s: float | None = None


def trim_point(aircraft: Aircraft, case: Floats, speed_kt: float, turn_deg_s: float) -> Point:
    frame = Airframe(aircraft, case[None])
    trims = trim(frame, np.array([[speed_kt]]), np.array([[turn_deg_s]]))
    if not trims.balanced.item():
        return Point(reasons=["no balance of forces and moments was found"])
    growth, controllable = (each.item() for each in trims.modes())
    slack = zip(LIMITS, trims.slack.ravel(), strict=True)
    reasons = [f"it needs {limit}" for limit, room in slack if room < 0]
    slowest, fastest = aircraft.limits.speed_kt
    if not slowest <= speed_kt <= fastest:
        reasons.append("the speed is beyond its limits")
    if not controllable:
        reasons.append("the controls don't reach every mode")
    left = frame.surface_left
    surfaces = np.divide(trims.controls[1:], left, out=np.zeros_like(left), where=left > 0)
    angles = np.degrees([*trims.unknowns[[ALPHA, SIDESLIP]], *trims.state[6:], *surfaces])
    thrust = trims.controls[0]
    figures = [*angles.ravel().tolist(), frame.throttle(thrust).item(), thrust.item(), growth]
    return Point(
        not reasons, list(dict.fromkeys(reasons)), growth < 0, bool(controllable), *figures
    )
