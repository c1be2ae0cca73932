"""A classifier that learns each labelled fault's signature from residuals and other signals.

A fault is a candidate while its signature is high and every input is within reach of that fault's
examples. The second condition is what makes a fault that was never seen read as unknown: on its
own, a network names something wherever it is asked.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ground.arrays import Floats
from ground.export import ops, signal_ops
from ground.export.manifest import ModelInfo
from ground.export.program import Format, Op, Signal
from ground.export.reasoning_ops import Condition, logic, rank
from ground.models.signatures import SignatureAnfis, SignatureMlp
from ground.monitor.bench import Bench
from ground.monitor.check import Armed, CheckSpec, Draft, Statistic
from ground.monitor.examples import Examples, Group, gather_examples, symptoms
from ground.monitor.schema import (
    BlockError,
    Positive,
    Seconds,
    TimesByInput,
    check_times,
    times_of,
)
from ground.monitor.signatures import CANDIDATE, Model, both_ways, lower_signatures
from ground.words import counted
from onboard._core import lib
from onboard.diagnosis import Answer
from onboard.errors import closest

MAX_FAULTS, MAX_SYMPTOMS = 64, 256
_LEAST_EVIDENCE, _MOST_EVIDENCE = 0.5, 0.9
_FILTER_SAMPLES = 5

Names = Annotated[list[str], Field(min_length=1, max_length=MAX_SYMPTOMS)]
Count = Annotated[int, Field(ge=1, le=64)]


@dataclass(frozen=True)
class _Classifier(Draft):
    """named: for each group, its signature, or a mark beyond the reach of its examples."""

    named: Sequence[tuple[Group, Signal]] = ()
    symptoms: Sequence[Signal] = ()
    signatures: Sequence[Signal] = ()


class ClassifierCheck(CheckSpec):
    inputs: Names
    faults: Annotated[list[str | Names], Field(min_length=1)] | None = None
    model: Literal["mlp", "anfis"] = "mlp"
    hidden: Annotated[list[Count], Field(min_length=1, max_length=4)] = Field(default=[12])
    decay: Annotated[float, Field(ge=0)] = 1.0
    rules: Count = 8
    networks: Annotated[int, Field(ge=1, le=8)] | None = None
    baseline_s: Positive | None = None
    means_s: TimesByInput = Field(default=[0.0])
    rms_s: TimesByInput = Field(default=[])
    settle_s: Seconds | None = None
    warm_up_s: Seconds | None = None
    filter_s: Seconds | None = None
    reach: Annotated[float, Field(ge=1)] = 1.5
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    alarm: bool = True

    @model_validator(mode="after")
    def _is_of_a_workable_size(self) -> Self:
        check_times(self.inputs, means_s=self.means_s, rms_s=self.rms_s)
        count = len(self._windows_s)
        if not 0 < count <= MAX_SYMPTOMS:
            raise ValueError(
                f"inputs, means_s and rms_s make {count} symptoms. Give 1 to {MAX_SYMPTOMS}"
            )
        return self

    @property
    def _windows_s(self) -> list[float]:
        kinds = (self.means_s, self.rms_s)
        return [s for name in self.inputs for times in kinds for s in times_of(times, name)]

    def channels_used(self) -> list[str]:
        return self.inputs

    def settled(self, bench: Bench) -> "ClassifierCheck":
        self._learnable(bench)
        return self

    def _learnable(self, bench: Bench) -> tuple[list[Group], list[str]]:
        """The faults that have examples, and a note on each listed one that has none."""
        labelled = sorted({episode.fault for episode in bench.data.episodes})
        if not labelled:
            raise BlockError("it learns from examples. Give --labels, and logs that have faults")
        groups = [[own] if isinstance(own, str) else own for own in self.faults or labelled]
        wanted = [fault for group in groups for fault in group]
        if len(set(wanted)) < len(wanted):
            raise BlockError("faults names a fault twice. Name each once")
        faults = [kept for group in groups if (kept := tuple(f for f in group if f in labelled))]
        if not faults:
            raise BlockError(f'no log has "{wanted[0]}" alone. {closest(wanted[0], labelled)}')
        if len(faults) > MAX_FAULTS:
            raise BlockError(f"the labels have {len(faults)} faults. List up to {MAX_FAULTS}")
        absent = (fault for fault in wanted if fault not in labelled)
        return faults, [f"No log has {fault} alone, so it can't be named." for fault in absent]

    def draft(self, bench: Bench) -> Draft:
        faults, absent = self._learnable(bench)
        signals = dict(self._filtered(bench))
        inputs = symptoms(bench, signals)
        settling = bench.ticks(self.settle_s, self._memory(bench))
        warm_up = bench.ticks(self.warm_up_s, self._memory(bench))
        examples = gather_examples(bench, inputs, faults, settling, warm_up)
        model = self._estimator(bench.seed).fit(examples.x, examples.y)
        raw, error = lower_signatures(bench, model, inputs)
        ticks = bench.ticks(self.filter_s, _FILTER_SAMPLES * self.sample_ticks(bench))
        signatures = [ops.lowpass(bench.program, s, ticks) for s in raw] if ticks else raw
        named = [
            (fault, ops.guard(bench.program, signature, self._within_reach(inputs, rows)))
            for (fault, rows), signature in zip(examples.faults.items(), signatures, strict=True)
        ]
        fitted = model.signatures(model.predict(examples.x))
        info = ModelInfo(
            kind=f"{self.model} classifier",
            inputs=list(signals),
            rules=[f"signatures of {', '.join(map(_either, faults))} from {', '.join(signals)}"],
            residual_spread=float(np.sqrt(np.mean((fitted - examples.y) ** 2))),
            fixed_point_error=error,
        )
        return _Classifier(
            f"{', '.join(self.inputs)} look like none of {counted(sum(map(len, faults)), 'fault')}",
            self.inputs[0],
            [self._evidence(bench, signatures, warm_up)],
            model=model,
            model_info=info,
            notes=[*absent, *_look_alikes(model, examples)],
            named=named,
            symptoms=inputs,
            signatures=raw,
        )

    def arm(self, bench: Bench, draft: Draft, thresholds: Mapping[str, float]) -> Armed:
        assert isinstance(draft, _Classifier)
        armed, program = super().arm(bench, draft, thresholds), bench.program
        # While the check waits in its state for a late sample, the diagnosis waits with it.
        states = (lib.FW_STATE_OK, lib.FW_STATE_FAULT)
        silent = [~Condition(armed.verdict.state, state, state) for state in states]
        defined = [Condition(draft.statistics[0].signal, -math.inf, math.inf)]
        (fresh,) = rank(program, logic(program, [[defined, silent]]), 1)
        for _, signal in draft.named:
            assert isinstance(signal.source, Op)
            signal.source.enable = fresh
            program.run_last(signal.source)
        answers = [(Answer(fault), signal) for group, signal in draft.named for fault in group]
        return replace(armed, answers=answers)

    def _filtered(self, bench: Bench) -> Iterator[tuple[str, Signal]]:
        program = bench.program
        for name in self.inputs:
            signal = bench.signal(name)
            if self.baseline_s:
                level = ops.lowpass(program, signal, max(bench.ticks(self.baseline_s), 1))
                signal = ops.difference(program, signal, level)
            for seconds in times_of(self.means_s, name):
                if ticks := bench.ticks(seconds):
                    yield f"mean({name}, {seconds:g} s)", ops.lowpass(program, signal, ticks)
                else:
                    yield name, signal
            # Counts are from the middle of the healthy range, which for a residual is zero.
            centred = replace(signal, format=Format(signal.format.scale))
            for seconds in times_of(self.rms_s, name):
                size = signal_ops.norm(program, [centred], bench.ticks(seconds))
                yield f"rms({name}, {seconds:g} s)", size

    def _memory(self, bench: Bench) -> int:
        """The ticks that the symptoms take to follow a change."""
        memory = max(bench.data.channels[name].memory_ticks for name in self.inputs)
        longest = bench.ticks(max(self._windows_s))
        return memory + 2 * longest

    def _estimator(self, seed: int) -> Model:
        if self.model == "anfis":
            return SignatureAnfis(self.rules, self.networks or 2, seed)
        return SignatureMlp(tuple(self.hidden), self.networks or 1, self.decay, random_state=seed)

    def _within_reach(
        self, inputs: Sequence[Signal], rows: Floats
    ) -> list[tuple[Signal, float, float]]:
        """Symptoms are logarithmic, so a factor on a fault's size is a margin on them."""
        margin = math.log(self.reach)
        return list(zip(inputs, rows.min(axis=0) - margin, rows.max(axis=0) + margin, strict=True))

    def _evidence(self, bench: Bench, signatures: Sequence[Signal], warm_up: int) -> Statistic:
        ones = np.ones(len(signatures))
        total = signal_ops.combine(bench.program, signatures, ones, 0, signal_ops.UNIT)
        total = signal_ops.settle(bench.program, total, warm_up)
        limit = self.threshold if self.alarm else math.inf
        band = None if limit is None else self.symmetric(limit)
        return Statistic(
            "signatures", total, "", _LEAST_EVIDENCE, band, one_sided=True, ceiling=_MOST_EVIDENCE
        )


def _either(faults: Sequence[str]) -> str:
    return " or ".join(faults)


def compare_signatures(bench: Bench, draft: Draft) -> tuple[Floats, Floats]:
    """The core's signatures and the float model's, (ticks, faults), over all the faulty logs."""
    assert isinstance(draft, _Classifier)
    assert isinstance(draft.model, Model)
    return both_ways(bench, draft.model, draft.symptoms, draft.signatures, 1 << 30)


def _look_alikes(model: Model, examples: Examples) -> Iterator[str]:
    """What the classifier can't do even on its own examples."""
    for own, (fault, rows) in enumerate(examples.faults.items()):
        means = model.signatures(model.predict(rows)).mean(axis=0)
        alike = [f for f, mean in zip(examples.faults, means, strict=True) if mean > CANDIDATE]
        if others := [name for group in alike if group != fault for name in group]:
            yield f"{_either(fault)} can't be told from {_either(others)}; they are named together."
        elif means[own] < _LEAST_EVIDENCE:
            yield f"{_either(fault)} looks much like healthy time, and may not be named."
