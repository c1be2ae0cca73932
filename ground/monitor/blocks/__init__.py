"""The kinds of block that a spec can name. Each file holds one kind's keys, fit and lowering."""

from ground.monitor.blocks.frozen import FrozenCheck
from ground.monitor.blocks.limit import LimitCheck
from ground.monitor.blocks.residual import ResidualCheck
from ground.monitor.check import CheckSpec

CHECK_KINDS: dict[str, type[CheckSpec]] = {
    "residual": ResidualCheck,
    "limit": LimitCheck,
    "frozen": FrozenCheck,
}
