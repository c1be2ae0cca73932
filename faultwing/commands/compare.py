from pathlib import Path
from typing import Annotated

import typer

from faultwing import console
from faultwing.logs import log_paths


def compare(
    before: Annotated[Path, typer.Argument(metavar="OLD.fwb")],
    after: Annotated[Path, typer.Argument(metavar="NEW.fwb")],
    logs: console.LogsArgument,
    within: Annotated[
        float, console.number(0, 1e9, "Seconds apart at which two alarms are one, moved.")
    ] = 60,
    scheduler: console.SchedulerOption = None,
    as_json: console.JsonFlag = False,
) -> None:
    """List the alarms that a new bundle gains, loses and moves."""
    from ground.evaluate.batch import score_logs
    from ground.evaluate.compare import changes
    from ground.evaluate.replay import Replayer

    replayers = Replayer(before), Replayer(after)
    old, new = (score_logs(r, log_paths(logs), scheduler=scheduler) for r in replayers)
    errors = list(dict.fromkeys([*old.errors, *new.errors]))
    newer = dict(zip(new.paths, new.evaluation.logs, strict=True))
    both = [
        (s, newer[p]) for p, s in zip(old.paths, old.evaluation.logs, strict=True) if p in newer
    ]
    if not both:
        console.fail_on(errors)
    found = [change for was, now in both for change in changes(was.replay, now.replay, within)]
    kinds = {k: [c for c in found if c.kind == k] for k in ("gained", "lost", "moved", "same")}
    if as_json:
        listed = {kind: [change.to_json() for change in some] for kind, some in kinds.items()}
        console.print_json(listed | {"errors": errors})
    else:
        rows = [
            [
                c.log,
                c.kind,
                *(f"{a.time:.14g} s, {a.check}" if a else "" for a in (c.before, c.after)),
            ]
            for c in found
            if c.kind != "same"
        ]
        if rows:
            console.print_table(["log", "alarm", before.name, after.name], rows)
        print(", ".join(f"{len(some)} {kind}" for kind, some in kinds.items()) + ".")
    console.fail_on(errors)
