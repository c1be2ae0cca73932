"""Replays and scores many logs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ground import fleet
from ground.evaluate.lateness import late_channels
from ground.evaluate.replay import Replayer
from ground.evaluate.score import Evaluation, LogScore, score_log
from ground.logs import Label
from ground.logs.labels import labels_within
from ground.logs.log import file_digest


@dataclass(frozen=True)
class Batch:
    """paths: the logs of `evaluation`. errors: a line for each log that couldn't be read."""

    evaluation: Evaluation
    paths: list[Path]
    errors: list[str]


def score_logs(
    replayer: Replayer,
    paths: Sequence[Path],
    labels: Sequence[Label] = (),
    settle_s: float = 0,
    scheduler: str | None = None,
) -> Batch:
    work = partial(_score, replayer, labels, settle_s)
    outcomes = fleet.run_all(work, paths, scheduler, fleet.is_heavy(paths))
    evaluation = Evaluation(replayer.manifest, [score for _, score in outcomes.done])
    return Batch(evaluation, [path for path, _ in outcomes.done], outcomes.errors)


def _score(replayer: Replayer, labels: Sequence[Label], settle_s: float, path: Path) -> LogScore:
    replay = replayer.replay_file(path)
    replay = replace(replay, notes=[*replay.notes, *late_channels(replayer, path, replay)])
    return score_log(replay, labels_within(path, replay.start, replay.end, labels), settle_s)


def was_trained_on(replayer: Replayer, path: Path) -> bool:
    """Only a log with a training log's name is read again, for its hash."""
    digest = replayer.manifest.calibration.logs.get(path.name)
    return digest is not None and digest == file_digest(path)
