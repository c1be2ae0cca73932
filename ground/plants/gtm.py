"""NASA's Generic Transport Model, weaving under an autopilot that holds speed and height."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ground.arrays import Floats
from ground.envelope.aircraft import ENGINES, SURFACES, Aircraft, read_aircraft
from ground.envelope.cases import Space
from ground.envelope.dynamics import Airframe, air_data, climb_rate, turn_rate
from ground.envelope.trim import trim
from ground.plants.injection import severities
from ground.plants.plant import Batch, Fault, Plant, Run

RATE_HZ, _STEPS_A_SAMPLE = 10, 4
_STEP_S = 1 / RATE_HZ / _STEPS_A_SAMPLE
_JAMS = {"aileron_jam": 0, "rudder_jam": 2}
_WORST_JAM_DEG = {"aileron_jam": 10.0, "rudder_jam": 20.0}
_LAGS_S = np.array([0.6, 0.06, 0.06, 0.06])[:, None, None]  # the throttle, then the surfaces
_NOISE = {"speed": 0.2, "altitude": 1.0, "climb": 0.05, "turn_rate": 0.05, "bank": 0.1}

FAULTS = {
    "left_engine": Fault("the left engine loses thrust", 1.0),
    "right_engine": Fault("the right engine loses thrust", 1.0),
    "aileron_jam": Fault("the ailerons run to 10 deg times the severity, and jam", 0.6, 0.1, 1),
    "rudder_jam": Fault("the rudder runs to 20 deg times the severity, and jams", 0.4, 0.1, 1),
    "pitot": Fault("the airspeed reads low", 0.9, 0.1),
    "no_left_wingtip": Fault("a quarter of the left wing breaks off", 1.0, in_all=False),
}


@dataclass(frozen=True)
class _Orders:
    """Each is (runs, 1)."""

    speed_kt: Floats
    altitude_ft: Floats
    bank: Floats
    period_s: Floats


class _Flight:
    """Rows of `x`: the airframe's eight states, the throttle and surfaces, the height gained, and
    the autopilot's four integrals, which start at the trim. It has its own airspeed sensor."""

    def __init__(self, aircraft: Aircraft, orders: _Orders) -> None:
        self._aircraft, self._space, self._orders = aircraft, Space.of(aircraft), orders
        self._cases = np.array([self._space.case(h) for h in orders.altitude_ft[:, 0]])
        self._frame = frame = Airframe(aircraft, self._cases.copy())
        level = trim(frame, orders.speed_kt, np.zeros(1))
        controls = [frame.throttle(level.controls[0]), *level.controls[1:]]
        self.x = np.array([*level.state, *controls, 0 * controls[0], *controls])
        self._speed, self._pitch = frame.true_speed(orders.speed_kt), level.state[7]
        travel = np.radians([aircraft.limits.travel(surface) for surface in SURFACES])
        self._travel = np.array([[0, 100], *travel]).T[..., None, None]
        self._jams: dict[int, Floats] = {}

    def fail(self, severity: Mapping[str, Floats]) -> None:
        for name in (*ENGINES, "no_left_wingtip"):
            self._cases[:, self._space.names.index(name)] = severity[name]
        if not np.array_equal(self._cases, self._frame.cases):
            self._frame = Airframe(self._aircraft, self._cases.copy())
        for name, surface in _JAMS.items():
            self._jams[1 + surface] = np.radians(_WORST_JAM_DEG[name]) * severity[name][:, None]

    def step(self, time: float) -> None:
        middle = self.x + _STEP_S / 2 * self._rates(self.x, time)
        self.x = self.x + _STEP_S * self._rates(middle, time + _STEP_S / 2)
        # Far beyond a stall or in a spin the model means nothing, and it must only stay finite.
        self.x[0], self.x[1:3] = np.clip(self.x[0], 40, 400), np.clip(self.x[1:3], -50, 50)
        self.x[3:6], self.x[7] = np.clip(self.x[3:6], -3, 3), np.clip(self.x[7], -1.3, 1.3)

    def _autopilot(self, x: Floats, time: float) -> tuple[Floats, Floats]:
        """The commands, and the rates of their integrals."""
        (speed, _, beta), (p, q, r, bank, pitch) = air_data(x), x[3:8]
        slow = self._speed - speed
        rolled = bank - self._orders.bank * np.sin(2 * np.pi * time / self._orders.period_s)
        high = pitch - self._pitch + np.clip(0.002 * x[12] + 0.003 * climb_rate(x), -0.06, 0.06)
        aileron = rolled + 0.15 * p
        # What the ailerons fail to give is asked of sideslip, which also rolls the aircraft.
        slipping = beta + 0.5 * (x[9] - x[14] - aileron)
        demands = x[13:] + np.array([3 * slow, aileron, 0.8 * high + 0.1 * q, 0.3 * r - slipping])
        commands = np.clip(demands, *self._travel)
        errors = np.array([0.5 * slow, 0.3 * rolled, 0.3 * high, -0.5 * slipping])
        return commands, errors + commands - demands

    def _rates(self, x: Floats, time: float) -> Floats:
        frame, (targets, integrals) = self._frame, self._autopilot(x, time)
        for row, angle in self._jams.items():
            targets[row] = np.where(angle > 0, angle, targets[row])
        controls = np.array([frame.thrust(x[8]), *(x[9:12] * frame.surface_left)])
        moving = (targets - x[8:12]) / _LAGS_S
        return np.concatenate([frame.rates(x[:8], controls), moving, [climb_rate(x)], integrals])

    def channels(self, time: float) -> dict[str, Floats]:
        x, (speed, alpha, beta) = self.x, air_data(self.x)
        errors, curve = x[8:12] - self._autopilot(x, time)[0], self._aircraft.thrust
        angles = {
            "climb": np.arcsin(np.clip(climb_rate(x) / speed, -1, 1)),
            "turn_rate": turn_rate(x[:8]),
            **{"alpha": alpha, "sideslip": beta, "bank": x[6]},
            **{"aileron": x[9], "elevator": x[10], "rudder": x[11]},
            **{"aileron_error": errors[1], "rudder_error": errors[3]},
        }
        whole = np.interp(x[8], curve.throttle_pct, curve.gross_lb)
        left = {name: 1 - self._cases[:, [self._space.names.index(name)]] for name in ENGINES}
        return {
            "speed": speed / self._frame.true_speed(np.ones(1)),
            "altitude": self._orders.altitude_ft + x[12],
            **{name: np.degrees(angle) for name, angle in angles.items()},
            "throttle": x[8],
            **{name.replace("engine", "thrust"): whole * share for name, share in left.items()},
        }


def _simulate(batch: Batch) -> Iterator[Run]:
    time = np.arange(round(batch.duration_s * RATE_HZ) + 1) / RATE_HZ
    drawn = [rng.uniform([75, 800, 0.15, 20], [105, 3000, 0.35, 40]) for rng in batch.rngs]
    flight = _Flight(read_aircraft(), _Orders(*np.array(drawn).T[..., None]))
    severity, rows = severities(batch.faults, FAULTS, time), []
    for k, now in enumerate(time):
        flight.fail({name: values[k] for name, values in severity.items()})
        rows.append(flight.channels(now))
        for step in range(_STEPS_A_SAMPLE):
            flight.step(now + step * _STEP_S)
    log = {name: np.array([row[name][:, 0] for row in rows]) for name in rows[0]}
    log["speed"] *= 1 - severity["pitot"]
    for k in range(len(batch.rngs)):
        yield batch.run(k, time, {n: (log[n][:, k], _NOISE.get(n, 0.02)) for n in log})


GTM = Plant("gtm", FAULTS, _simulate, duration_s=60.0, onsets_s=(15.0, 30.0))
