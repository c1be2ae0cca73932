from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from faultwing import console
from faultwing.logs import LogOptions, log_paths, read_logs, with_log_options
from onboard.errors import InputError
from onboard.files import write_whole

if TYPE_CHECKING:
    from ground.signatures.study import Study

_STRETCHES_PRINTED = 50


@with_log_options
def signatures(
    logs: console.LogsArgument,
    channel: Annotated[str, typer.Option(metavar="NAME")],
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Write a picture.")] = None,
    window: Annotated[
        float | None, typer.Option(metavar="S", help="For each signature. Usually 512 samples.")
    ] = None,
    method: Literal["wavelet", "fourier"] = "wavelet",
    max_clusters: Annotated[int, typer.Option(min=1, max=10)] = 8,
    valid: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="Values outside these count as missing."),
    ] = None,
    as_json: console.JsonFlag = False,
    *,
    log_options: LogOptions,
) -> None:
    """Cluster a channel's stretches by where their energy lies, with no model or labels."""
    from ground.signatures.study import ENOUGH_WINDOWS, study

    console.check_output(plot, [*logs, log_options.dbc])
    if plot and plot.suffix.lower() != ".png":
        raise InputError(f"{plot}: the picture is a PNG. End its name in .png.")
    read = list(read_logs(log_paths(logs), log_options.format))
    found = study(read, channel, window, method, max_clusters, valid)
    for name in found.left_out:
        console.say(f"{name}: left out, since it has no unbroken {found.window_s:.4g} s.")
    if sum(map(len, found.clusters)) < ENOUGH_WINDOWS:
        console.say(f"Under {ENOUGH_WINDOWS} windows, clusters may be missed. Add logs.")
    if plot:
        from ground.signatures.plot import plot_study

        write_whole(plot, plot_study(found))
        console.say(f"Wrote {plot}.")
    if as_json:
        console.print_json(found.to_json())
    else:
        _print(found)


def _print(found: "Study") -> None:
    from ground.words import counted, quantity

    windows = counted(sum(map(len, found.clusters)), "window")
    print(
        f"{windows} of {found.window_s:.4g} s, from {found.hertz[0]:.3g} to {found.hertz[-1]:.3g}"
        f" Hz, form {counted(len(found.centres), 'cluster')}."
    )
    for k, gains in enumerate(found.centres[1:] / found.centres[0], 1):
        more, less = (quantity(found.hertz[n], "Hz", 2) for n in (gains.argmax(), gains.argmin()))
        print(f"Against cluster 0, cluster {k} is strongest near {more} and weakest near {less}.")
    rows = [
        [windows.log.name, f"{start:.10g}", f"{end:.10g}", str(cluster)]
        for k, windows in enumerate(found.logs)
        for start, end, cluster in found.stretches(k)
        if cluster
    ]
    if rows:
        print("\nOutside cluster 0, the largest:")
        console.print_table(["log", "start, s", "end, s", "cluster"], rows[:_STRETCHES_PRINTED])
    if len(rows) > _STRETCHES_PRINTED:
        print(f"This is only part of {len(rows):,} stretches; --json gives every window.")
