"""Carries encoders from one engine type to another, whose channels may differ."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from ground.forecast.fitting import load, save
from ground.forecast.forecaster import Forecaster
from ground.forecast.mae import Encoder
from ground.forecast.windows import Task
from onboard.errors import InputError

_REMEDY = "Give a file made by `faultwing forecast train --save-encoder`"


@dataclass(frozen=True)
class Encoders:
    task: Task
    weights: list[dict[str, Tensor]]


def write_encoders(path: Path, forecaster: Forecaster, task: Task) -> None:
    weights = [member.encoder.state_dict() for member in forecaster.members]
    save(path, {"task": vars(task), "weights": weights})


def read_encoders(path: Path) -> Encoders:
    content = load(path, _REMEDY)
    try:
        encoders = Encoders(Task(**content["task"]), content["weights"])
        for weights in [encoders.weights[0], *encoders.weights[1:]]:
            Encoder(encoders.task).load_state_dict(weights)
    except (LookupError, TypeError, RuntimeError):
        raise InputError(f"{path}: it holds no encoder. {_REMEDY}.") from None
    return encoders


def adopt(encoder: Encoder, source: Encoders, number: int, task: Task) -> None:
    """Take the transformer whole, and the embedding of each channel whose name both share."""
    weights = source.weights[number % len(source.weights)]
    ours = encoder.embed.weight.detach().clone().unflatten(1, (len(task.inputs), -1))
    theirs = weights["embed.weight"].unflatten(1, (len(source.task.inputs), -1))
    for k, name in enumerate(task.inputs):
        if name in source.task.inputs and ours.shape[2] == theirs.shape[2]:
            ours[:, k] = theirs[:, source.task.inputs.index(name)]
    encoder.load_state_dict({**weights, "embed.weight": ours.flatten(1)})
