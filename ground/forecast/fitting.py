"""AdamW with cosine annealing on random windows, in stages that resume where they were stopped."""

import io
import math
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ground.arrays import Ints
from ground.progress import Progress, unreported
from onboard.errors import InputError
from onboard.files import write_whole

BATCH, LEARNING_RATE, WEIGHT_DECAY = 64, 3e-3, 0.1
CHECKPOINT_S = 15.0
_WARM_UP_SHARE, _REVIEWS = 0.04, 5


def save(path: Path, state: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    write_whole(path, buffer.getvalue())


def load(path: Path, remedy: str) -> Any:
    """Tensors and plain values only, so a file can't run code."""
    content = io.BytesIO(path.read_bytes())
    try:
        return torch.load(content, map_location="cpu", weights_only=True)
    except Exception:  # the unpickler's errors share no narrower base
        raise InputError(f"{path}: not a file that faultwing wrote whole. {remedy}.") from None


@dataclass(frozen=True)
class Stage:
    """One run of the optimiser. Its name and the seed settle every random draw in it.

    review: the error on validation flights. The weights with the least are kept.
    stop: the step to end on, where validation has already chosen one short of `steps`.
    """

    name: str
    module: nn.Module
    loss: Callable[[Ints], Tensor]
    rows: Ints
    steps: int
    review: Callable[[], float] | None = None
    stop: int | None = None


class Fitter:
    """folder: where checkpoints go, if anywhere. Only those with the same `key` are resumed."""

    def __init__(
        self, seed: int, folder: Path | None, key: int, progress: Progress = unreported
    ) -> None:
        self._seed, self._folder, self._key, self._progress = seed, folder, key, progress
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def seed(self, name: str, step: int = -1) -> np.random.Generator:
        rng = np.random.default_rng([self._seed, zlib.crc32(name.encode()), step + 1])
        torch.manual_seed(int(rng.integers(1 << 62)))
        return rng

    def fit(self, stage: Stage) -> int:
        """Train the stage's module in place, and give the step whose weights it is left with."""
        module, stop = stage.module.to(self.device), stage.stop or stage.steps
        optimiser = torch.optim.AdamW(module.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        done, best = self._resume(stage, optimiser)
        saved_at = time.monotonic()
        module.train()
        for step in range(done + 1, stop + 1):
            optimiser.param_groups[0]["lr"] = learning_rate(step - 1, stage.steps)
            optimiser.zero_grad()
            stage.loss(self.seed(stage.name, step).choice(stage.rows, BATCH)).backward()
            optimiser.step()
            if stage.review and (stop - step) % math.ceil(stop / _REVIEWS) == 0:
                if (error := stage.review()) < best["error"]:
                    best = {"error": error, "step": step, "weights": deepcopy(module.state_dict())}
                module.train()
            if self._folder and (step == stop or time.monotonic() - saved_at >= CHECKPOINT_S):
                states = {"weights": module.state_dict(), "optimiser": optimiser.state_dict()}
                save(self._checkpoint(stage), {"step": step, "best": best, **states})
                saved_at = time.monotonic()
            self._progress(stage.name, step, stop)
        if "weights" in best:
            module.load_state_dict(best["weights"])
        return best.get("step", stop)

    def discard_checkpoints(self) -> None:
        if self._folder:
            for path in self._folder.glob(f"{self._key:08x}-*.pt"):
                path.unlink()
            with suppress(OSError):  # it still holds another run's
                self._folder.rmdir()

    def _checkpoint(self, stage: Stage) -> Path:
        assert self._folder
        return self._folder / f"{self._key:08x}-{zlib.crc32(stage.name.encode()):08x}.pt"

    def _resume(self, stage: Stage, optimiser: torch.optim.AdamW) -> tuple[int, dict[str, Any]]:
        if not self._folder or not self._checkpoint(stage).exists():
            return 0, {"error": math.inf}
        state = load(self._checkpoint(stage), "Delete it, and that stage will start again")
        stage.module.load_state_dict(state["weights"])
        optimiser.load_state_dict(state["optimiser"])
        return state["step"], state["best"]


def learning_rate(step: int, steps: int) -> float:
    warmth = min(1.0, (step + 1) / (_WARM_UP_SHARE * steps))
    return LEARNING_RATE * warmth * (1 + math.cos(math.pi * step / steps)) / 2
