"""Reasoning about a diagnostic matrix on paper: what feeds what, and what it can't tell apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import permutations


@dataclass(frozen=True)
class Signature:
    """One way for a fault to show. With no regions, it applies in all."""

    fault: str
    regions: frozenset[int]
    failing: frozenset[str]
    passing: frozenset[str]

    @property
    def is_possible(self) -> bool:
        return bool(self.failing or self.regions) and not self.failing & self.passing

    def also_matches(self, other: "Signature") -> bool:
        """Whether just this signature's symptoms can satisfy the other."""
        share_a_region = not (self.regions and other.regions) or bool(self.regions & other.regions)
        return share_a_region and other.failing <= self.failing and not other.passing & self.failing


class Supply:
    """units: each fault's unit. feeds: what each unit supplies."""

    def __init__(self, units: Mapping[str, str], feeds: Mapping[str, Sequence[str]]) -> None:
        self._units, self._feeds = units, feeds
        self._downstream: dict[str, dict[str, None]] = {}
        try:
            for unit in TopologicalSorter(feeds).static_order():
                fed = feeds.get(unit, ())
                self._downstream[unit] = {n: None for f in fed for n in (f, *self._downstream[f])}
        except CycleError as error:
            raise ValueError(f"feeds has a loop: {', '.join(error.args[1])}. Break it") from None

    def unit(self, fault: str) -> str:
        return self._units.get(fault, "")

    def _below(self, fault: str) -> dict[str, None]:
        return self._downstream.get(self.unit(fault) or fault, {})

    def explains(self, root: str, fault: str) -> bool:
        """Whether `root` cuts the supply of the unit that `fault` is in."""
        return (self.unit(fault) or fault) in self._below(root)

    def affected(self, fault: str) -> tuple[str, ...]:
        """The ends of the chains that its unit feeds."""
        return tuple(name for name in self._below(fault) if not self._feeds.get(name))


def blind_spots(
    faults: Sequence[str], signatures: Sequence[Signature], supply: Supply
) -> Iterator[str]:
    """Sentences on the faults that a matrix can't detect, or can't tell apart."""
    ways = {f: [s for s in signatures if s.fault == f and s.is_possible] for f in faults}
    yield from (
        f"{fault} can't be detected: no row can match it." for fault in faults if not ways[fault]
    )
    confused = [
        (fault, other)
        for fault, other in permutations(faults, 2)
        if not supply.explains(fault, other)
        and any(own.also_matches(theirs) for own in ways[fault] for theirs in ways[other])
    ]
    for fault, other in confused:
        if (other, fault) not in confused:
            yield f"{fault} also matches the row of {other}, so both may be named."
        elif faults.index(fault) < faults.index(other):
            yield f"{fault} and {other} can't be told apart."
    for root in faults:
        if hidden := [fault for fault in faults if supply.explains(root, fault)]:
            yield f"While {root} stands, it hides {', '.join(hidden)}."
