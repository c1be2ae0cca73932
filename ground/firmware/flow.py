"""An order for a function's instructions in which each loop is done with before what follows it
(a weak topological order; Bourdoncle, 1993)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field


@dataclass
class Flow:
    """Places count from zero. A loop's head has a second place, after its body, where the paths
    that would go round again wait for each other."""

    addresses: list[int] = field(default_factory=list)
    places: dict[int, int] = field(default_factory=dict)
    again: dict[int, int] = field(default_factory=dict)

    @property
    def exit(self) -> int:
        return len(self.addresses)

    def place(self, source: int, target: int) -> int:
        goes_round = target in self.again and self.places[target] <= self.places[source]
        return self.again[target] if goes_round else self.places[target]


def flow_of(entry: int, successors: Callable[[int], Iterable[int]]) -> Flow:
    edges: dict[int, list[int]] = {}
    pending = [entry]
    while pending:
        if (address := pending.pop()) not in edges:
            edges[address] = list(successors(address))
            pending += edges[address]
    flow = Flow()
    _lay_out(flow, edges, entry)
    return flow


def _lay_out(flow: Flow, edges: dict[int, list[int]], entry: int) -> None:
    for head, members in _components(edges, entry):
        if len(members) == 1:
            flow.places[head] = flow.exit
            flow.addresses.append(head)
        else:
            body = {a: [b for b in edges[a] if b in members and b != head] for a in members}
            _lay_out(flow, body, head)
        if len(members) > 1 or head in edges[head]:
            flow.again[head] = flow.exit
            flow.addresses.append(head)


def _components(edges: dict[int, list[int]], entry: int) -> Iterator[tuple[int, set[int]]]:
    """Kosaraju's strongly connected components, sources first, each with a way into it."""
    sources: dict[int, list[int]] = {address: [] for address in edges}
    for address, targets in edges.items():
        for target in targets:
            sources[target].append(address)
    taken: set[int] = set()
    for head in reversed(_finishing_order(edges, entry, set())):
        if head not in taken:
            yield head, set(_finishing_order(sources, head, taken))


def _finishing_order(edges: dict[int, list[int]], start: int, seen: set[int]) -> list[int]:
    seen.add(start)
    order, path = [], [(start, iter(edges[start]))]
    while path:
        target = next((t for t in path[-1][1] if t not in seen), None)
        if target is None:
            order.append(path.pop()[0])
        else:
            seen.add(target)
            path.append((target, iter(edges[target])))
    return order
