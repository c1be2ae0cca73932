"""Simulating 100 runs at once, against scipy's `solve_ivp` run by run.

Both get the same inputs and noise, held over each sample, and their answers are compared. scipy
keeps its default tolerances, and is timed on a few of the runs, which all cost alike.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.harness import Context, Race, Rows, best_seconds, duration, seconds
from ground.arrays import Floats
from ground.plants import PLANTS, f14, ship

_RUNS, _PEER_RUNS, _TARGET = 100, 4, 20
_AGREEMENT = 0.2  # of the channel's spread; scipy nears ours as its tolerance is tightened


def measure(_: Context) -> Rows:
    yield _ship()
    yield _f14()
    for name, plant in PLANTS.items():
        one, all = (seconds(partial(plant.simulate, [[]] * n, range(n))) for n in (1, _RUNS))
        what = f"{name}, {plant.duration_s:g} s: 1 run, and {_RUNS} with their noise"
        yield what, f"{duration(one)}; {duration(all)}"


def _race(name: str, ours: Callable[[], Floats], theirs: Callable[[int], Floats]) -> Race:
    """ours gives a channel, (time, runs), and theirs one run's."""
    answers: list[Floats] = []
    their_s = min(seconds(lambda: answers.append(theirs(len(answers)))) for _ in range(_PEER_RUNS))
    expected = np.transpose(answers)
    assert np.std(ours()[:, :_PEER_RUNS] - expected) < _AGREEMENT * np.std(expected)
    what = f"{name}, {_RUNS} runs"
    return Race(what, best_seconds(ours, 3), "solve_ivp", _RUNS * their_s, _TARGET)


def _solved(rates: Callable[[float, Floats], object], start: Floats, time: Floats) -> Floats:
    """No step may pass over a sample of the noise."""
    return solve_ivp(rates, (0, time[-1]), start, t_eval=time, max_step=time[1]).y


def _f14() -> Race:
    time = np.arange(f14.F14.duration_s * f14.RATE_HZ) / f14.RATE_HZ
    white = np.random.default_rng(0).normal(0, np.sqrt(f14.RATE_HZ), (len(time), 3, _RUNS))
    healthy = dict.fromkeys(f14.FAULTS, np.zeros((len(time), _RUNS)))

    def theirs(run: int) -> Floats:
        noise, faults = white[..., run].tolist(), dict.fromkeys(f14.FAULTS, 0.0)

        def rates(now: float, state: Floats) -> Floats:
            return f14.motion(state.tolist(), noise[int(now * f14.RATE_HZ)], now, faults)[0]  # type: ignore[arg-type]

        return np.degrees(f14.State(*_solved(rates, np.zeros(len(f14.State._fields)), time)).q)

    return _race("F-14", lambda: f14.fly(time, white, healthy)["q"], theirs)


def _ship() -> Race:
    time = np.arange(ship.SHIP.duration_s * ship.RATE_HZ) / ship.RATE_HZ
    drives = np.stack([ship.excite(np.random.default_rng(k), time, 1, 1) for k in range(_RUNS)], -1)
    healthy = dict.fromkeys(ship.SHIP.faults, np.zeros(drives.shape[1:]))

    def ours() -> Floats:
        return ship.respond(ship.Drive(*drives), healthy)["shaft_speed"][:, 0]

    def theirs(run: int) -> Floats:
        drive = ship.Drive(*drives[..., 0, run])
        shaft, pitch = drive.shaft_ref[:1], drive.pitch_ref[:1]
        speed, engine_nm = ship.steady(shaft[None], pitch[None])
        start = np.r_[shaft, pitch, speed, engine_nm[0], engine_nm[0] / ship.FULL_TORQUE_NM]
        rates = partial(_ship_rates, drives[..., 0, run].T.tolist())
        return _solved(rates, start, time)[0] + drive.speed_noise

    return _race("ship", ours, theirs)


def _ship_rates(drive: list[list[float]], now: float, state: Floats) -> list[float]:
    """The ship as differential equations on plain floats, which is fastest for one run."""
    shaft, pitch, speed, engine_nm, integral = state.tolist()
    shaft_ref, pitch_ref, inflow, force_n, *noise = drive[int(now * ship.RATE_HZ)]
    push = ship.GOVERNOR_GAIN * (shaft_ref - shaft - noise[0])
    thrust_n, torque_nm = ship.propeller(shaft, pitch, (1 - ship.WAKE) * speed + inflow)
    forward_n = (1 - ship.THRUST_DEDUCTION) * float(thrust_n) + force_n
    limit = ship.PITCH_RATE_LIMIT
    return [
        (engine_nm - torque_nm - ship.FRICTION_NM_S * shaft) / ship.SHAFT_KG_M2,
        min(max(ship.PITCH_GAIN * (pitch_ref - pitch - noise[1]), -limit), limit),
        (forward_n - ship.RESISTANCE_N_S2_M2 * speed * abs(speed)) / ship.HULL_KG,
        (ship.FULL_TORQUE_NM * min(max(integral + push, 0), 1) - engine_nm) / ship.ENGINE_S,
        push / ship.GOVERNOR_RESET_S,
    ]
