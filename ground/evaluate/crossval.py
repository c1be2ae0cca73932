"""Scores a spec on flights that it was not trained on, by training it once for each fold."""

import re
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ground import fleet
from ground.evaluate.replay import Replayer
from ground.evaluate.score import Evaluation, LogScore, score_log
from ground.export.bundle import write_bundle
from ground.logs import Label, Log
from ground.logs.labels import labels_of
from ground.monitor.package import package
from ground.monitor.spec import Spec, parse_spec
from ground.monitor.train import train
from ground.progress import Progress, unreported
from ground.words import counted
from onboard.errors import InputError

_PART = re.compile(r"_\d{1,2}$")


def flight_of(log: Log) -> str:
    """Files such as NAME_1.csv and NAME_2.csv are parts of one flight, and share its weather."""
    return _PART.sub("", log.path.stem)


def deal(logs: Sequence[Log], labels: Sequence[Label], folds: int) -> list[list[Log]]:
    """Whole flights, dealt in order of their faults so that each fold has its share of each."""
    flights: dict[str, list[Log]] = {}
    for log in logs:
        flights.setdefault(flight_of(log), []).append(log)
    if not 2 <= folds <= len(flights):
        raise InputError(
            f"--folds: the logs hold {counted(len(flights), 'flight')}. Give at least 2 folds, and"
            " a flight for each. Files named NAME_1, NAME_2 and so on are one flight."
        )
    faults = {
        name: sorted({label.fault for log in parts for label in labels_of(log, labels)})
        for name, parts in flights.items()
    }
    order = sorted(flights, key=lambda name: (faults[name], name))
    return [[log for name in order[k::folds] for log in flights[name]] for k in range(folds)]


def cross_validate(
    spec: Spec,
    logs: Sequence[Log],
    labels: Sequence[Label],
    folds: int,
    settle_s: float = 0,
    progress: Progress = unreported,
    scheduler: str | None = None,
) -> Evaluation:
    """Models, scales and thresholds are all found anew, and each log is replayed in the core.

    Without a cluster the folds take turns, since each holds all the logs in memory.
    """
    dealt = [[log.path for log in held] for held in deal(logs, labels, folds)]
    # A spec may hold a running graph, which can't be sent, so each fold parses its own.
    spec_path = spec.path.absolute() if scheduler else spec.path
    work = partial(_hold_out, spec.text, spec_path, logs, labels, settle_s)
    progress(f"Training {folds} folds", 0, folds)
    scores: dict[Path, LogScore] = {}
    for k, fold in enumerate(fleet.spread(work, dealt, scheduler, workers=1)):
        progress(f"Training {folds} folds", k + 1, folds)
        scores.update(zip(dealt[k], fold.logs, strict=True))
    return Evaluation(fold.manifest, [scores[log.path] for log in logs])


def _hold_out(
    spec_text: str,
    spec_path: Path,
    logs: Sequence[Log],
    labels: Sequence[Label],
    settle_s: float,
    held: list[Path],
) -> Evaluation:
    """Train without some logs, and score them."""
    by_path = {log.path: log for log in logs}
    unseen = [by_path.pop(path) for path in held]
    try:
        members = package(train(parse_spec(spec_text, spec_path), by_path.values(), labels))
    except InputError as error:
        raise InputError(f"{error} This is with {held[0].name}'s fold held out.") from None
    with tempfile.TemporaryDirectory() as scratch:
        write_bundle(bundle := Path(scratch) / "fold.fwb", members)
        replayer = Replayer(bundle)
        scores = [score_log(replayer.replay(g), labels_of(g, labels), settle_s) for g in unseen]
    return Evaluation(replayer.manifest, scores)
