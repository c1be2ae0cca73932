"""Feeds frames to a target over a link, and judges its answers and their timing."""

from hil.result import Result, Verdict
from hil.rig import Rig
from hil.scenario import Scenario

__all__ = ["Result", "Rig", "Scenario", "Verdict"]
