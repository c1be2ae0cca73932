"""Networks of one kind, averaged, inside their scaling."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ground.arrays import Floats, Ints
from ground.forecast.scaling import Scaling
from ground.forecast.windows import Windows

COVERAGE = 0.9
_QUADRATIC_WITHIN = 0.5
_LEAST_ERROR, _WIDTH_WEIGHT = 1e-3, 0.1


class Forecaster(nn.Module):
    """A member has `view`, which shapes a window for it, and gives two numbers for each step and
    target: the change, and the logarithm of the interval's half-width, both in usual changes.

    stretch: what calibration multiplies each step's and target's half-width by.
    line: if there is one, it has `line_share` of the forecast, and the members the rest.
    """

    def __init__(self, scaling: Scaling, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.scaling, self.members = scaling, nn.ModuleList(members)
        self.register_buffer("stretch", torch.ones(()))
        self.line: nn.Module | None = None
        self.line_share = 0.0

    def forward(self, past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The forecast, and its interval's low and high ends."""
        change, log_width = self._outputs(past)
        if self.line is not None:
            change = change + self.line_share * (self.line(past) - change)
        forecast = self.scaling.start(past) + change * self.scaling.change
        width = log_width.exp() * (self.scaling.change * self.stretch)
        return forecast, forecast - width, forecast + width

    def loss(self, past: Tensor, future: Tensor) -> Tensor:
        """Nearly the absolute error: most of the squared error comes from throttle movements
        that nothing foretells, and a network that chases them only learns its flights by heart."""
        change, log_width = self._outputs(past)
        wanted = self.scaling.changes(past, future)
        excess = ((change - wanted).detach().abs() + _LEAST_ERROR).log() - log_width
        pinball = torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess).mean()
        error = nn.functional.smooth_l1_loss(change, wanted, beta=_QUADRATIC_WITHIN)
        return error + _WIDTH_WEIGHT * pinball

    def tensor(self, values: Floats) -> Tensor:
        return torch.as_tensor(values, device=self.stretch.device)

    def predict(self, past: Floats) -> Floats:
        """(3, batch, horizon, targets): the forecast, low and high."""
        self.eval()
        with torch.no_grad():
            return torch.stack(self(self.tensor(past))).cpu().numpy()

    def predict_rows(self, windows: Windows, rows: Ints) -> Floats:
        return np.hstack([self.predict(windows.past(part)) for part in windows.chunks(rows)])

    def _outputs(self, past: Tensor) -> tuple[Tensor, Tensor]:
        view = self.members[0].view(self.scaling, past)
        mean = torch.stack([member(view) for member in self.members]).mean(dim=0)
        return mean.unflatten(1, (2, -1, len(self.scaling.change))).unbind(1)
