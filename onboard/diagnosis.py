"""Reads the core's diagnosis: which faults it names while an alarm stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Answer:
    """One thing that a monitor can say.

    unit: where the fault is. affected: the systems that this unit feeds, in the end.
    symptoms: the tests that lead to it.
    """

    fault: str
    intermittent: bool = False
    unit: str = ""
    affected: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()

    def __str__(self) -> str:
        notes = [self.unit] if self.unit else []
        if self.intermittent:
            notes.append("intermittent")
        if self.affected:
            notes.append(f"affects {', '.join(self.affected)}")
        return f"{self.fault} ({'; '.join(notes)})" if notes else self.fault


@dataclass(frozen=True)
class Diagnosis:
    """Answers, likeliest first. With none, the fault is unknown."""

    answers: tuple[Answer, ...]

    @property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(answer.fault for answer in self.answers))

    def __str__(self) -> str:
        return ", ".join(map(str, self.answers)) or "unknown fault"

    def to_json(self) -> dict[str, Any]:
        return {
            "candidates": self.candidates,
            "intermittent": [answer.fault for answer in self.answers if answer.intermittent],
            "affected": list(dict.fromkeys(s for answer in self.answers for s in answer.affected)),
        }


@dataclass(frozen=True)
class Diagnoser:
    """places: signals that each hold one more than an answer's number, or zero."""

    places: tuple[int, ...]
    answers: tuple[Answer, ...]

    @classmethod
    def from_manifest(cls, entry: Any) -> "Diagnoser":
        answers = (
            Answer(
                str(answer["fault"]),
                bool(answer["intermittent"]),
                str(answer["unit"]),
                _strings(answer["affected"]),
                _strings(answer["symptoms"]),
            )
            for answer in entry["answers"]
        )
        return cls(tuple(map(int, entry["places"])), tuple(answers))

    def read(self, places: Sequence[int]) -> Diagnosis:
        """From the values of the `places` signals. It counts only while a fault stands."""
        return Diagnosis(tuple(self.answers[n - 1] for n in places if 0 < n <= len(self.answers)))


def _strings(items: Iterable[Any]) -> tuple[str, ...]:
    return tuple(map(str, items))
