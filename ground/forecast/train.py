"""Trains a forecaster.

A pilot network learns from the training flights alone. The validation flights choose its stopping
step, give ridge regression its share, and calibrate the intervals. The other members then repeat
its recipe on all the flights, so that none is wasted where there are few.
"""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from ground.arrays import Floats, Ints, thin
from ground.forecast import transfer
from ground.forecast.fitting import Fitter, Stage
from ground.forecast.forecaster import COVERAGE, Forecaster
from ground.forecast.line import Examples, Line
from ground.forecast.mae import Autoencoder, Mae
from ground.forecast.recipe import Recipe
from ground.forecast.scaling import Scaling
from ground.forecast.windows import Flight, Task, Windows, split
from ground.progress import Progress, unreported

_REVIEW_ROWS, _CALIBRATION_ROWS, _SHARE_BLOCKS = 1500, 20_000, 20


@dataclass(frozen=True)
class Trained:
    """pilot: the one member that never saw the validation flights. step: where it was best."""

    forecaster: Forecaster
    pilot: Forecaster
    step: int


class Trainer:
    """checkpoints: a folder. A run with the same flights and recipe resumes from it."""

    def __init__(
        self,
        task: Task,
        flights: Sequence[Flight],
        recipe: Recipe,
        checkpoints: Path | None = None,
        progress: Progress = unreported,
    ) -> None:
        self.task, self.recipe, self.all = task, recipe, Windows(task, flights)
        self.training, self.validation = (Windows(task, part) for part in split(flights))
        self._pretraining_steps, self._steps = recipe.schedule(len(self.training.rows))
        self._pretrained = recipe.pretrained and transfer.read_encoders(recipe.pretrained)
        settings = repr((task, recipe, self.all.first_rows.tolist())).encode()
        settings += recipe.pretrained.read_bytes() if recipe.pretrained else b""
        key = zlib.crc32(np.ascontiguousarray(self.all.samples).data, zlib.crc32(settings))
        self.fitter = Fitter(recipe.seed, checkpoints, key, progress)
        self._scaling = Scaling(self.training)

    def train(self) -> Trained:
        pilot, step = self.mae("the pilot", self.training)
        members = [*pilot.members]
        for k in range(1, self.recipe.members):
            name = f"network {k + 1} of {self.recipe.members}"
            members += self.mae(name, self.all, step, number=k)[0].members
        forecaster = Forecaster(self._scaling, members).to(self.fitter.device)
        self._add_lines(pilot, forecaster)
        forecaster.stretch = pilot.stretch = pilot.tensor(_stretch(pilot, self.validation))
        return Trained(forecaster, pilot, step)

    def _add_lines(self, pilot: Forecaster, forecaster: Forecaster) -> None:
        """Ridge gets the share that leaves the least squared error on the validation flights."""
        rows, device = thin(self.validation.rows, _CALIBRATION_ROWS), self.fitter.device
        alone = pilot.predict_rows(self.validation, rows)[0]
        examples = partial(Examples.of, self._scaling)
        line = Line.best(self.task, examples(self.training), examples(self.validation))
        pilot.line, pilot.line_share = line.to(device), 1.0
        towards, wanted = (
            (values - alone) / self._scaling.change.cpu().numpy().astype(np.float64)
            for values in (
                pilot.predict_rows(self.validation, rows)[0],
                self.validation.future(rows),
            )
        )
        share = np.vdot(towards, wanted) / (np.vdot(towards, towards) or 1)
        forecaster.line_share = pilot.line_share = float(np.clip(share, 0, 1))
        forecaster.line = Line(self.task, examples(self.all), line.penalty).to(device)

    def mae(
        self,
        name: str,
        windows: Windows,
        stop: int | None = None,
        number: int = 0,
        share: float | None = None,
    ) -> tuple[Forecaster, int]:
        """Pretrain on a share of the windows, and fine-tune on them all."""
        model = self.build(name, Mae)
        (network,) = model.members
        if self._pretrained:
            transfer.adopt(network.encoder, self._pretrained, number, self.task)
        share = self.recipe.pretraining_share if share is None else share
        if share:
            autoencoder = Autoencoder(network.encoder, self.recipe.mask_share)

            def loss(rows: Ints) -> Tensor:
                return autoencoder(network.view(self._scaling, model.tensor(windows.past(rows))))

            rows, steps = share_of(windows.rows, share), self._pretraining_steps
            self.fitter.fit(Stage(f"Pretraining {name}", autoencoder, loss, rows, steps))
        return model, self.fine_tune(name, model, windows, stop)

    def build(self, name: str, kind: Callable[[Task], nn.Module]) -> Forecaster:
        self.fitter.seed(name)
        return Forecaster(self._scaling, [kind(self.task)]).to(self.fitter.device)

    def fine_tune(
        self, name: str, model: Forecaster, windows: Windows, stop: int | None = None
    ) -> int:
        """The validation flights choose the weights, unless they are among the windows."""

        def loss(rows: Ints) -> Tensor:
            return model.loss(model.tensor(windows.past(rows)), model.tensor(windows.future(rows)))

        stage = Stage(f"Training {name}", model, loss, windows.rows, self._steps, stop=stop)
        if windows is self.training:
            stage = replace(stage, review=lambda: self._review(model))
        return self.fitter.fit(stage)

    def _review(self, model: Forecaster) -> float:
        rows = thin(self.validation.rows, _REVIEW_ROWS)
        errors = model.predict_rows(self.validation, rows)[0] - self.validation.future(rows)
        return float((model.tensor(errors) / self._scaling.change).square().mean())


def share_of(rows: Ints, share: float) -> Ints:
    """Whole blocks, spread evenly. Neighbouring windows overlap, so a share of them drawn one by
    one would still hold all the data."""
    blocks = np.array_split(rows, min(_SHARE_BLOCKS, len(rows)))
    count = math.ceil(share * len(blocks))
    return np.concatenate([blocks[k * len(blocks) // count] for k in range(count)])


def _stretch(model: Forecaster, validation: Windows) -> Floats:
    """Split conformal calibration: the least stretch that covers the stated share of errors."""
    rows = thin(validation.rows, _CALIBRATION_ROWS)
    forecast, _, high = model.predict_rows(validation, rows)
    widths = np.maximum(high - forecast, np.spacing(np.abs(forecast) + 1e-12))
    ratios = np.abs(validation.future(rows) - forecast) / widths
    return np.quantile(ratios, COVERAGE, axis=0, method="higher").astype(np.float32)
