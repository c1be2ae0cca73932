"""Scores a spec on flights that it was not trained on, by training it once for each fold."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ground.evaluate.replay import Replayer
from ground.evaluate.score import Evaluation, LogScore, score_log
from ground.export.bundle import write_bundle
from ground.logs import Label, Log
from ground.logs.labels import labels_of
from ground.monitor.package import package
from ground.monitor.spec import Spec
from ground.monitor.train import Progress, train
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
    progress: Progress = lambda *_: None,
) -> Evaluation:
    """Models, scales and thresholds are all found anew, and each log is replayed in the core."""
    scores: dict[Path, LogScore] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for k, held in enumerate(deal(logs, labels, folds)):
            progress(f"Fold {k + 1} of {folds}", k, folds)
            held_paths, bundle = {log.path for log in held}, Path(scratch) / "fold.fwb"
            rest = [log for log in logs if log.path not in held_paths]
            try:
                write_bundle(bundle, package(train(spec, rest, labels)))
            except InputError as error:
                raise InputError(f"{error} This is with {held[0].name}'s fold held out.") from None
            replayer = Replayer(bundle)
            for log in held:
                scores[log.path] = score_log(replayer.replay(log), labels_of(log, labels), settle_s)
    return Evaluation(replayer.manifest, [scores[log.path] for log in logs])
