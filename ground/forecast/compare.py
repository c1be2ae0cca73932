"""The forecast against its rivals, and the studies, all on flights that none of them has seen."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ground.arrays import Floats, Ints, thin
from ground.forecast import baselines, gaps
from ground.forecast.baselines import Predict
from ground.forecast.forecaster import COVERAGE, Forecaster
from ground.forecast.resnet import ResNet18, SeNet18
from ground.forecast.scores import Score, coverage, score
from ground.forecast.train import Trained, Trainer
from ground.forecast.windows import Windows

OURS = "MAE"
SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_GAP_WINDOWS, _MOSTLY = 1000, 0.5


@dataclass
class Comparison:
    """With test flights, `model` is the whole ensemble, and the rivals learn from all it did.
    Without, it is the pilot, which like the rivals is scored on the validation flights."""

    model: Forecaster
    seen: Windows
    scored: Windows
    is_test: bool
    coverage: Floats
    scores: dict[str, Score] = field(default_factory=dict)
    by_share: dict[float, float] = field(default_factory=dict)
    by_filling: dict[str, float] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        ours = self.scores[OURS].ratio
        rivals = {name: s.ratio for name, s in self.scores.items() if name != OURS}
        best = min(rivals, key=rivals.__getitem__)
        figures = f"{ours:.3f} for the MAE, and {rivals[best]:.3f} for {best}"
        mix = f"Ridge has a share of {self.model.line_share:.0%} in the MAE's forecast."
        if ours < rivals[best] and self.model.line_share < _MOSTLY:
            return f"The MAE has the least error: {figures}, which comes next. {mix}"
        outcome = "wins" if ours >= rivals[best] else "does most of the work"
        return f"A simpler model {outcome} on these flights: {figures}. {mix}"

    def to_json(self) -> dict[str, Any]:
        return {
            "scored_on": "test" if self.is_test else "validation",
            "flights": [flight.name for flight in self.scored.flights],
            "windows": len(self.scored.rows),
            "verdict": self.verdict,
            "models": {name: score.to_json() for name, score in self.scores.items()},
            "ridge_share": self.model.line_share,
            "interval": COVERAGE,
            "coverage": dict(zip(self.scored.task.targets, self.coverage.tolist(), strict=True)),
            "pretraining_share": self.by_share,
            "gap_filling": self.by_filling,
        }


def compare(trainer: Trainer, trained: Trained, test: Windows | None) -> Comparison:
    """Against persistence, ridge and extra trees, which take seconds."""
    model, seen = (trained.forecaster, trainer.all) if test else (trained.pilot, trainer.training)
    scored = test or trainer.validation
    result = Comparison(model, seen, scored, test is not None, coverage(model.predict, scored))
    choice = trainer.training, trainer.validation, seen
    predictors = {
        OURS: _predictor(model),
        "extra trees": baselines.extra_trees(*choice),
        "ridge": baselines.ridge(*choice),
        "persistence": baselines.persistence,
    }
    result.scores = {name: score(predict, scored) for name, predict in predictors.items()}
    return result


def add_networks(result: Comparison, trainer: Trainer) -> None:
    """ResNet18 and SENet18, with the same scaling, loss and schedule as the MAE."""
    for name, kind in [("ResNet18", ResNet18), ("SENet18", SeNet18)]:
        model = trainer.build(name, kind)
        step = trainer.fine_tune(name, model, trainer.training)
        if result.is_test:
            model = trainer.build(name, kind)
            trainer.fine_tune(f"{name} on all the flights", model, trainer.all, step)
        result.scores[name] = score(_predictor(model), result.scored)


def add_studies(result: Comparison, trainer: Trainer) -> None:
    """One network for each share of pretraining data, and the model on windows with gaps."""
    for share in SHARES:
        model, _ = trainer.mae(f"with a share of {share:.0%}", trainer.training, share=share)
        result.by_share[share] = score(_predictor(model), result.scored).ratio
    some = copy(result.scored)
    some.rows = thin(some.rows, _GAP_WINDOWS)
    result.by_filling["no gaps"] = score(_predictor(result.model), some).ratio
    for method in gaps.METHODS:
        result.by_filling[method] = score(_across_gaps(result.model, method), some).ratio


def _predictor(model: Forecaster) -> Predict:
    return lambda windows, rows: model.predict(windows.past(rows))[0]


def _across_gaps(model: Forecaster, method: str) -> Predict:
    def predict(windows: Windows, rows: Ints) -> Floats:
        filled = [
            gaps.fill(window, gaps.lose(len(window), np.random.default_rng(row)), method)
            for row, window in zip(rows, windows.past(rows), strict=True)
        ]
        return model.predict(np.stack(filled))[0]

    return predict
