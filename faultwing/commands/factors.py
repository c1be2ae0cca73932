from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from faultwing import console
from faultwing.logs import (
    LogOptions,
    channel_names,
    log_paths,
    read_labels,
    read_logs,
    with_log_options,
)

if TYPE_CHECKING:
    from ground.evaluate.factors import Factor, Factors

_CHANNELS_PRINTED = 3


@with_log_options
def factors(
    logs: console.LogsArgument,
    labels: console.LabelsOption,
    channels: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="By default, every channel.")
    ] = None,
    window: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="To average over. By default, an eighth of a typical fault."
        ),
    ] = None,
    as_json: console.JsonFlag = False,
    *,
    log_options: LogOptions,
) -> None:
    """Find which channels tell which faults apart, and a smallest set that does."""
    from ground.evaluate.factors import find_factors

    labelled = read_labels(labels)
    read = list(read_logs(log_paths(logs, labels), log_options.format))
    found = find_factors(read, labelled, channel_names(channels), window)
    if as_json:
        console.print_json(found.to_json())
    else:
        _print(found)


def _print(found: "Factors") -> None:
    from ground.evaluate.factors import HEALTHY
    from ground.words import counted

    print(f"Over windows of {found.window_s:g} s. Above a separation of 1, ranges don't overlap.\n")
    rows = [
        [fault, f"{found.windows[fault]:,}", _listed(separating)]
        for (first, fault), separating in found.pairs.items()
        if first == HEALTHY
    ]
    console.print_table(["fault", "windows", "told from healthy by"], rows)
    separable = len(found.pairs) - len(found.inseparable)
    print(f"\n{separable:,} of {counted(len(found.pairs), 'pair')} can be told apart.")
    if found.smallest_set:
        size = counted(len(found.smallest_set), "channel")
        print(f"A smallest set that does it, of {size}: {', '.join(found.smallest_set)}")
    for name in found.windows:
        if alike := [second for first, second in found.inseparable if first == name]:
            print(f"No one channel tells {name} from {', '.join(alike)}.")
    if found.inseparable:
        print("A model's residual or a signature may still do so.")
    if found.too_short:
        print(f"Too short to judge with this --window: {', '.join(found.too_short)}.")


def _listed(separating: Sequence["Factor"]) -> str:
    from ground.words import quantity

    ways = {"mean": ("down", "up"), "spread": ("steadier", "noisier")}
    named = [
        f"{f.channel} {ways[f.statistic][f.higher]} ({quantity(f.separation, digits=2)})"
        for f in separating[:_CHANNELS_PRINTED]
    ]
    more = len(separating) - len(named)
    return (", ".join(named) or "nothing") + (f" and {more} more" if more else "")
