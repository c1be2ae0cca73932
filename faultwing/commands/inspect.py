from faultwing import console


def inspect(
    logs: console.LogsArgument,
    as_json: console.JsonFlag = False,
    time: console.TimeOption = None,
    time_unit: console.TimeUnitOption = None,
) -> None:
    """List each log's channels, with their rates and ranges."""
    from ground.logs import TimeFormat
    from ground.logs.summary import summarise
    from ground.words import quantity

    read = console.read_logs(console.log_paths(logs), TimeFormat(time, time_unit))
    summaries = [summarise(log) for log in read]
    for flaw in (flaw for summary in summaries for flaw in summary.flaws):
        console.say(flaw)
    if as_json:
        console.print_json({"logs": [summary.to_json() for summary in summaries]})
        return
    for summary in summaries:
        print(f"{summary.log}: {summary.start:.14g} to {summary.end:.14g} s")
        rows = [
            [name, c.unit, f"{c.samples:,}"]
            + ["" if value is None else quantity(value) for value in (c.rate_hz, c.min, c.max)]
            for name, c in summary.channels.items()
        ]
        console.print_table(["channel", "unit", "samples", "rate, Hz", "min", "max"], rows)
        if summary.text:
            print(f"Text: {', '.join(summary.text)}")
