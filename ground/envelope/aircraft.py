"""An aircraft, as its file describes it. docs/aircraft.md is the reference."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from ground.arrays import Floats
from ground.monitor.schema import Positive, Section
from ground.tomlfile import parse_toml, read_section, read_text
from onboard.errors import InputError

GTM = Path(__file__).with_name("gtm.toml")
COEFFICIENTS = ("CX", "CY", "CZ", "Cl", "Cm", "Cn")
VARIABLES = ("alpha", "beta", "p", "q", "r", "aileron", "elevator", "rudder")
TERMS = ("constant", *VARIABLES, *(f"{name}2" for name in VARIABLES))
ENGINES = ("left_engine", "right_engine")
MAX_DAMAGE_CASES = 32

Surface = Literal["aileron", "elevator", "rudder"]
SURFACES: tuple[Surface, ...] = get_args(Surface)


def _rising(values: list[float]) -> list[float]:
    if (np.diff(values) <= 0).any():
        raise ValueError("the values must rise. Put the lowest first")
    return values


Span = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_rising)]
Curve = Annotated[list[float], Field(min_length=2), AfterValidator(_rising)]
Three = Annotated[list[float], Field(min_length=3, max_length=3)]
Six = Annotated[list[float], Field(min_length=6, max_length=6)]


def _known_terms(rows: dict[str, list[float]]) -> dict[str, list[float]]:
    if unknown := sorted(set(rows) - set(TERMS)):
        raise ValueError(f'no term "{unknown[0]}". Give any of {", ".join(TERMS)}')
    return rows


Derivatives = Annotated[dict[str, Six], AfterValidator(_known_terms)]


def as_matrix(derivatives: Derivatives) -> Floats:
    """(coefficients, terms), with zero for a term that is left out."""
    return np.array([derivatives.get(term, [0.0] * 6) for term in TERMS]).T


def terms(variables: Floats) -> Floats:
    """What the derivatives multiply, (17, ...), from the variables (8, ...)."""
    return np.concatenate([np.ones_like(variables[:1]), variables, variables * variables / 2])


def inertia_tensor(moments: Floats) -> Floats:
    """(..., 3, 3) from Ixx, Iyy, Izz, Ixz, Iyz and Ixy along the last axis."""
    return moments[..., [[0, 5, 3], [5, 1, 4], [3, 4, 2]]] * (2 * np.eye(3) - 1)


class Engine(Section):
    position_ft: Three
    pitch_deg: float = 0.0
    yaw_deg: float = 0.0


class Thrust(Section):
    throttle_pct: Curve
    gross_lb: Curve
    ram_drag: Annotated[float, Field(ge=0)] = 0.0

    @model_validator(mode="after")
    def _pairs_up(self) -> Self:
        if len(self.throttle_pct) != len(self.gross_lb):
            raise ValueError("give one gross_lb for each throttle_pct")
        return self


class Limits(Section):
    speed_kt: Span
    alpha_deg: Span
    sideslip_deg: Annotated[float, Field(gt=0, le=30)]
    bank_deg: Annotated[float, Field(gt=0, le=70)]
    aileron_deg: Span
    elevator_deg: Span
    rudder_deg: Span
    altitude_ft: Span
    climb_deg: Span

    @model_validator(mode="after")
    def _can_be_flown(self) -> Self:
        if self.speed_kt[0] <= 0:
            raise ValueError("speed_kt must start above 0")
        if self.altitude_ft[1] > 36_000:
            raise ValueError("the atmosphere ends at 36,000 ft. Lower altitude_ft")
        return self

    def travel(self, surface: str) -> list[float]:
        return getattr(self, f"{surface}_deg")


class Damage(Section):
    """What is added to the aircraft at severity 1. `lost`: the share of each surface that goes."""

    weight_lb: float = 0.0
    cg_ft: Three = Field(default=[0.0] * 3)
    inertia_slug_ft2: Six = Field(default=[0.0] * 6)
    lost: dict[Surface, Annotated[float, Field(ge=0, le=1)]] = Field(default={})
    derivatives: Derivatives = Field(default={})


class Aircraft(Section):
    weight_lb: Positive
    area_ft2: Positive
    chord_ft: Positive
    span_ft: Positive
    cg_ft: Three
    inertia_slug_ft2: Six
    left_engine: Engine
    right_engine: Engine
    thrust: Thrust
    limits: Limits
    derivatives: Derivatives = Field(default={})
    damage: Annotated[dict[str, Damage], Field(max_length=MAX_DAMAGE_CASES)] = Field(default={})

    @model_validator(mode="after")
    def _is_a_body(self) -> Self:
        for case in [Damage(), *self.damage.values()]:
            tensor = inertia_tensor(np.add(self.inertia_slug_ft2, case.inertia_slug_ft2))
            if self.weight_lb + case.weight_lb <= 0 or np.linalg.eigvalsh(tensor)[0] <= 0:
                raise ValueError("weight and inertia must be positive, with any damage too")
        for name in self.damage:
            if name.startswith((*ENGINES, *SURFACES, "altitude", "climb")):
                raise ValueError(f'damage "{name}" reads like another failure. Rename it')
        return self


def read_aircraft(path: Path = GTM, *, fitted: bool = True) -> Aircraft:
    """fitted: whether it must already have the derivatives that a trim needs."""
    aircraft = read_section(Aircraft, parse_toml(read_text(path, "an aircraft"), path), path, "")
    needed = {"alpha": "CZ", "beta": "CY", "aileron": "Cl", "elevator": "Cm", "rudder": "Cn"}
    for term, name in needed.items() if fitted else ():
        if not as_matrix(aircraft.derivatives)[COEFFICIENTS.index(name), TERMS.index(term)]:
            raise InputError(
                f"{path}: derivatives.{term}: {name} is zero, so nothing can be trimmed. Give"
                " it, or run `faultwing envelope fit`."
            )
    return aircraft
