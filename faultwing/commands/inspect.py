from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultwing import console
from faultwing.logs import LogOptions, log_paths, read_logs, with_log_options
from onboard.errors import InputError, one_line

if TYPE_CHECKING:
    from ground.logs.summary import Summary


@with_log_options
def inspect(
    logs: console.LogsArgument,
    as_json: console.JsonFlag = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a plot of each channel.")
    ] = None,
    *,
    log_options: LogOptions,
) -> None:
    """List each log's channels, rates, ranges, gaps and frozen spells."""
    from ground.logs.summary import summarise

    console.check_output(plot, [*logs, log_options.dbc])
    summaries, pictures, errors = [], [], []
    for path in log_paths(logs):
        try:
            (log,) = read_logs([path], log_options.format)
        except (InputError, OSError) as error:
            errors.append(one_line(error))
            continue
        summaries.append(summarise(log))
        for flaw in log.flaws.values():
            console.say(flaw)
        if plot:
            from ground.report import overview

            pictures.append((log.name, overview.plot_channels(log)))
    errors = list(dict.fromkeys(errors))  # a bad DBC is every log's error
    if not summaries:
        console.fail_on(errors)
    if plot:
        overview.write_overview(plot, pictures)
        console.say(f"Wrote {plot}.")
    if as_json:
        console.print_json({"logs": [summary.to_json() for summary in summaries], "errors": errors})
    else:
        for summary in summaries:
            _print(summary)
    console.fail_on(errors)


def _print(summary: "Summary") -> None:
    from ground.words import counted, quantity

    print(f"{summary.log}: {summary.start:.14g} to {summary.end:.14g} s")
    rows = []
    for name, c in summary.channels.items():
        numbers = ["" if value is None else quantity(value) for value in (c.rate_hz, c.min, c.max)]
        remarks = {
            "constant": c.samples and c.min == c.max,
            f"{counted(c.gaps, 'gap')}, up to {quantity(c.longest_gap_s, 's', 3)}": c.gaps,
            f"frozen for {quantity(c.frozen_s, 's', 3)}": c.frozen_s,
        }
        said = "; ".join(remark for remark, applies in remarks.items() if applies)
        rows.append([name, c.unit, f"{c.samples:,}", *numbers, said])
    console.print_table(["channel", "unit", "samples", "rate, Hz", "min", "max", ""], rows)
    for start, end in summary.clock_jumps:
        print(f"The clock jumps from {start:.14g} to {end:.14g} s.")
    if summary.text:
        print(f"Text: {', '.join(summary.text)}")
