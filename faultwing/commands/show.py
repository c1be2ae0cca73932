from pathlib import Path
from typing import Annotated

import typer

from faultwing import console


def show(
    bundle: console.BundleArgument,
    as_json: console.JsonFlag = False,
    dbc: Annotated[
        Path | None, typer.Option(metavar="FILE.dbc", help="Also write the link's DBC here.")
    ] = None,
) -> None:
    """Explain a bundle: checks, rules, thresholds, bytes and work."""
    from ground.evaluate.rates import rate_bound
    from ground.export.manifest import Manifest
    from ground.report.explain import bundle_lines
    from onboard.bundle import DBC, read_bundle
    from onboard.files import write_whole

    console.check_output(dbc, [bundle])
    opened = read_bundle(bundle)
    manifest = Manifest.of(opened)
    if dbc:
        write_whole(dbc, opened.member(DBC))
    if as_json:
        bound = rate_bound(manifest.calibration.false_alarms, manifest.calibration.hours)
        console.print_json(manifest.model_dump() | {"false_alarms_per_hour_bound": bound})
    else:
        print(*bundle_lines(manifest), sep="\n")
