"""The HTML report of a replay or an evaluation."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from ground.evaluate.replay import Replayer
from ground.evaluate.score import Evaluation, LogScore
from ground.export.manifest import CheckInfo
from ground.report import campaign as campaign_words
from ground.report import explain
from ground.report.evidence import Evidence, plot_delays
from ground.report.html import Picture, write_page
from ground.report.timeline import plot_log
from ground.words import natural_order

MAX_PLOTTED_LOGS, MAX_CLOSE_UPS, MAX_ALARMS_LISTED = 12, 3, 100
MAX_DIAGNOSES_LISTED = 20
_STATE_ROWS, _CLOSE_UP_CHECKS = 24, 3
_CLOSE_UP_TICKS = 150


def write_report(
    path: Path,
    replayer: Replayer,
    evaluation: Evaluation,
    logs: Sequence[Path],
    labelled: bool,
    evidence: Evidence | None = None,
) -> None:
    """`logs` are the files of `evaluation.logs`. Without labels, no alarm is called false."""
    pictures = {
        k: list(_pictures(replayer, logs[k], evaluation.logs[k])) for k in _to_plot(evaluation.logs)
    }
    confusion = evaluation.confusion()
    faults = sorted(confusion, key=natural_order)
    given = {name for names in confusion.values() for name in names}
    write_page(
        path,
        "report.html",
        bundle=replayer.bundle.path.name,
        version=version("faultwing"),
        manifest=replayer.manifest,
        evaluation=evaluation,
        totals=evaluation.to_json(),
        labelled=labelled,
        pictures=pictures,
        explain=explain,
        evidence=evidence,
        campaign_words=campaign_words,
        delays_png=evidence and plot_delays(evidence.campaign),
        faults_labelled=faults,
        names_given=[*faults, *sorted(given - set(faults), key=natural_order)],
        most_diagnoses=MAX_DIAGNOSES_LISTED,
        most_alarms=MAX_ALARMS_LISTED,
    )


def _to_plot(scores: Sequence[LogScore]) -> list[int]:
    """Logs with a miss or a false alarm come first, then those with several faults, then
    one for each kind of fault."""
    seen: set[str] = set()
    ranks = []
    for score in scores:
        faults = {detection.label.fault for detection in score.detections}
        went_wrong = bool(score.stray) or any(d.alarm is None for d in score.detections)
        ranks.append((not went_wrong, len(score.isolations) < 2, faults <= seen))
        seen |= faults if len(faults) == 1 else set()
    return sorted(sorted(range(len(scores)), key=ranks.__getitem__)[:MAX_PLOTTED_LOGS])


def _pictures(replayer: Replayer, path: Path, score: LogScore) -> Iterator[Picture]:
    ticks, replay = replayer.align(replayer.read(path)), score.replay
    labels = [detection.label for detection in score.isolations]

    def picture(caption: str, span: tuple[float, float], most: int) -> Picture:
        checks = _alarmed_first(replayer.manifest.checks, score, span)[:most]
        png = plot_log(replayer, ticks, labels, checks, span)
        return Picture(caption, png)

    yield picture("The whole log", (replay.start, replay.end), _STATE_ROWS)
    margin = _CLOSE_UP_TICKS / ticks.rate_hz
    moments = [(f"{d.label.fault} at", d.label.start, d.delay_s or 0) for d in score.detections]
    moments += [(f"{alarm.check} alarms at", alarm.time, 0) for alarm in score.stray[:1]]
    if len(ticks) > 20 * _CLOSE_UP_TICKS:
        for words, time, delay in moments[:MAX_CLOSE_UPS]:
            end = time + max(2 * margin, delay + margin)
            span = max(replay.start, time - margin), min(replay.end, end)
            yield picture(f"Close-up: {words} {time:.14g} s", span, _CLOSE_UP_CHECKS)


def _alarmed_first(
    checks: Sequence[CheckInfo], score: LogScore, span: tuple[float, float]
) -> list[CheckInfo]:
    first_alarm: dict[str, float] = {}
    for alarm in score.replay.alarms:
        if span[0] <= alarm.time <= span[1]:
            first_alarm.setdefault(alarm.check, alarm.time)
    return sorted(checks, key=lambda c: (first_alarm.get(c.name, float("inf")), c.model is None))
