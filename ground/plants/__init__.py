"""Simulated plants, for trying a monitor where no recording has the fault."""

from ground.plants.eps import EPS
from ground.plants.f14 import F14
from ground.plants.gtm import GTM
from ground.plants.injection import Injection
from ground.plants.plant import Plant, Run, write_runs
from ground.plants.ship import SHIP, TWIN_SHIP
from ground.plants.turbofan import TURBOFAN, TURBOFAN_B
from ground.plants.valve import VALVE

PLANTS: dict[str, Plant] = {
    plant.name: plant for plant in (VALVE, EPS, SHIP, TWIN_SHIP, F14, GTM, TURBOFAN, TURBOFAN_B)
}

__all__ = ["PLANTS", "Injection", "Plant", "Run", "write_runs"]
