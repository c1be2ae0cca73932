"""Reads the target's alarms from its replies, and judges what every run must show."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ground.evaluate.replay import Replayer
from ground.words import counted, quantity
from hil.drive import Answer, Record
from hil.result import Alarm, Basis, Finding, Injected, Verdict, count_over
from onboard._core import lib


def overall(findings: Iterable[Finding]) -> Verdict:
    """A requirement fails only on the target's own doing, so no fault of the rig's undoes that."""
    verdicts = {finding.verdict for finding in findings}
    return next((v for v in (Verdict.FAIL, Verdict.INVALID) if v in verdicts), Verdict.PASS)


def alarms_in(replayer: Replayer, answers: Sequence[Answer]) -> Iterator[Alarm]:
    table, names = replayer.engine.table, {c.signal: c.name for c in replayer.bundle.checks}
    places = {
        names[signal]: (number, k * report.bits, (1 << report.bits) - 1)
        for number, report in enumerate(table.reports[0 : table.header.reports.count])
        for k, signal in enumerate(table.wires[report.wires_at : report.wires_at + report.count])
        if signal in names
    }
    words_before, failing = None, set[str]()
    for answer in answers:
        if (words := answer.reply.reports) == words_before:
            continue
        was_failing, words_before = failing, words
        failing = {
            name
            for name, (number, shift, mask) in places.items()
            if (words[number] or 0) >> shift & mask == lib.FW_STATE_FAULT
        }
        for name in sorted(failing - was_failing):
            yield Alarm(name, answer.step.at_s, round(answer.latency_s * 1e6, 3))


def judge_rig(record: Record, tolerance_s: float, basis: Basis) -> Finding:
    late = count_over(np.array(record.lateness_s), tolerance_s)
    tolerance = quantity(tolerance_s * 1000, "ms")
    troubles = []
    if late:
        troubles.append(f"The rig was over {tolerance} late {counted(late, 'time')}; lower --speed")
    if record.overruns:
        troubles.append(f"The rig's own socket dropped {counted(record.overruns, 'frame')}")
    paced = bool(record.lateness_s)
    return Finding(
        "rig",
        "The rig loses no frame" + (f", and sends within {tolerance} of time" if paced else ""),
        Verdict.INVALID if troubles else Verdict.PASS,
        ". ".join(troubles) or "It did",
        basis,
    )


def judge_answers(record: Record, basis: Basis) -> Finding:
    """Ticks whose syncs a scenario destroys were never asked, and don't count."""
    verdict, found = Verdict.PASS, f"{counted(len(record.answers), 'tick')} answered"
    if record.stopped or record.unanswered:
        verdict = Verdict.INVALID if record.overruns else Verdict.FAIL
        first = record.unanswered[0] if record.unanswered else len(record.answers)
        more = f"{counted(len(record.unanswered), 'answer')} lost in all"
        found = f"No answer to tick {first}: {record.stopped or more}"
    elif not record.answers:
        verdict, found = Verdict.INVALID, "No tick was sent"
    return Finding("answers", "Every tick is answered", verdict, found, basis)


def judge_equivalence(answers: Sequence[Answer], wrong: Sequence[int], basis: Basis) -> Finding:
    verdict, found = Verdict.PASS, f"All {len(answers):,} were"
    if wrong:
        verdict = Verdict.FAIL
        found = f"{counted(len(wrong), 'tick')} differed from replay, from tick {wrong[0]}"
    elif not answers:
        verdict, found = Verdict.INVALID, "No reply to compare"
    return Finding(
        "equivalence", "Every reply equals replay in every signal", verdict, found, basis
    )


def judge_injection(faults: Sequence[Injected], basis: Basis) -> Finding:
    verdict, found = Verdict.PASS, f"All {len(faults)} did"
    if unseen := [fault.name for fault in faults if not fault.witnesses]:
        verdict, found = Verdict.INVALID, f"No sign that {', '.join(unseen)} reached the target"
    return Finding("injection", "Every injected fault reaches the target", verdict, found, basis)
