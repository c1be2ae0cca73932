"""The kinds of block that a spec can name. Each file holds one kind's keys, fit and lowering."""

from ground.monitor.blocks.classifier import ClassifierCheck
from ground.monitor.blocks.envelope import EnvelopeCheck
from ground.monitor.blocks.expected import ModelFeature
from ground.monitor.blocks.forecast import CrossingCheck, ForecastCheck
from ground.monitor.blocks.formula import FormulaFeature
from ground.monitor.blocks.frozen import FrozenCheck
from ground.monitor.blocks.imported import ImportedFeature
from ground.monitor.blocks.limit import LimitCheck
from ground.monitor.blocks.matrix import MatrixCheck
from ground.monitor.blocks.poles import PolesCheck
from ground.monitor.blocks.residual import ResidualCheck
from ground.monitor.blocks.score import ScoreFeature
from ground.monitor.blocks.spectrum import BandsCheck, SignatureCheck
from ground.monitor.blocks.subspace import SubspaceCheck
from ground.monitor.blocks.unwrap import UnwrapFeature
from ground.monitor.blocks.window import WindowFeature
from ground.monitor.check import CheckSpec
from ground.monitor.feature import FeatureSpec

CHECK_KINDS: dict[str, type[CheckSpec]] = {
    "residual": ResidualCheck,
    "limit": LimitCheck,
    "frozen": FrozenCheck,
    "envelope": EnvelopeCheck,
    "matrix": MatrixCheck,
    "subspace": SubspaceCheck,
    "bands": BandsCheck,
    "signature": SignatureCheck,
    "poles": PolesCheck,
    "classifier": ClassifierCheck,
    "forecast": ForecastCheck,
    "crossing": CrossingCheck,
}
FEATURE_KINDS: dict[str, type[FeatureSpec]] = {
    "formula": FormulaFeature,
    "unwrap": UnwrapFeature,
    "mean": WindowFeature,
    "rms": WindowFeature,
    "score": ScoreFeature,
    "expected": ModelFeature,
    "residual": ModelFeature,
    "imported": ImportedFeature,
}
