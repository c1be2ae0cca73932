"""Simulated plants, for trying a monitor where no recording has the fault."""

from ground.plants.plant import Plant, Run, write_runs
from ground.plants.valve import VALVE

PLANTS: dict[str, Plant] = {"valve": VALVE}

__all__ = ["PLANTS", "Plant", "Run", "write_runs"]
