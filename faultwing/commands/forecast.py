from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultwing import console
from faultwing.logs import LogOptions, channel_names, log_paths, read_logs, with_log_options
from ground.forecast.recipe import Recipe
from onboard.errors import InputError
from onboard.files import replacing, write_whole

if TYPE_CHECKING:
    from ground.forecast.compare import Comparison
    from ground.forecast.windows import Flight, Task
    from ground.logs import LogFormat

MAX_HISTORY, MAX_HORIZON, MAX_CHANNELS = 2000, 200, 128

app = typer.Typer(no_args_is_help=True, help="Forecast channels a few seconds ahead.")


@app.command()
@with_log_options
def train(
    logs: console.LogsArgument,
    inputs: Annotated[str, typer.Option(metavar="A,B", help="The channels that it reads.")],
    targets: Annotated[str, typer.Option(metavar="A,B", help="The channels that it forecasts.")],
    rate: Annotated[float, console.number(1e-6, 1e5, "Ticks a second.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.onnx")],
    history: Annotated[int, typer.Option(min=2, max=MAX_HISTORY, help="Ticks in.")] = 100,
    horizon: Annotated[int, typer.Option(min=1, max=MAX_HORIZON, help="Ticks out.")] = 10,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="LOG", help="A flight that is only scored.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html")] = None,
    rivals: Annotated[bool, typer.Option("--rivals", help="Add ResNet18 and SENet18.")] = False,
    studies: Annotated[
        bool, typer.Option("--studies", help="Vary the pretraining, and the filling of gaps.")
    ] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="Batches for each network.")] = None,
    members: Annotated[int, typer.Option(min=1, max=32, help="Networks.")] = Recipe.members,
    mask: Annotated[
        float, console.number(0.1, 0.9, "The share of patches masked.")
    ] = Recipe.mask_share,
    pretrain_share: Annotated[
        float, console.number(0, 1, "The share of the data; 0 for no pretraining.")
    ] = Recipe.pretraining_share,
    pretrained: Annotated[
        Path | None, typer.Option(metavar="FILE.pt", help="Encoders to start from.")
    ] = None,
    save_encoder: Annotated[
        Path | None, typer.Option(metavar="FILE.pt", help="Keep the encoders, for --pretrained.")
    ] = None,
    seed: console.SeedOption = 0,
    as_json: console.JsonFlag = False,
    *,
    log_options: LogOptions,
) -> None:
    """Train a masked autoencoder on whole flights, and write it as an ONNX graph.

    The last fifth of the logs are the validation flights. Run it again to resume.
    """
    from ground.extras import DEEP
    from ground.forecast.windows import Task, Windows

    task = Task(_names("--inputs", inputs), _names("--targets", targets), rate, history, horizon)
    tests, log_format = log_paths(test) if test else [], log_options.format
    read = [*logs, *tests, pretrained, log_options.dbc]
    console.check_outputs([output, report, save_encoder], read)
    DEEP.require("Training a forecast")
    flights = _flights(_without(log_paths(logs), tests), task, log_format)
    unseen = Windows(task, _flights(tests, task, log_format)) if tests else None

    from ground.forecast import compare, transfer
    from ground.forecast.export import export
    from ground.forecast.train import Trainer

    recipe = Recipe(steps, members, mask, pretrain_share, pretrained, seed)
    with console.progress_bar() as progress:
        checkpoints = output.with_name(f"{output.name}.checkpoints")
        trainer = Trainer(task, flights, recipe, checkpoints, progress)
        trained = trainer.train()
        progress("Exporting", 0, 1)
        content, difference = export(trained.forecaster, trainer.validation)
        write_whole(output, content)
        if save_encoder:
            transfer.write_encoders(save_encoder, trained.forecaster, task)
        progress("Fitting ridge and extra trees", 0, 1)
        result = compare.compare(trainer, trained, unseen)
        if rivals:
            compare.add_networks(result, trainer)
        if studies:
            compare.add_studies(result, trainer)
    if report:
        from ground.forecast.report import write_report

        write_report(report, output.name, recipe, result)
    trainer.fitter.discard_checkpoints()
    if as_json:
        console.print_json({"step": trained.step, "onnx_error": difference, **result.to_json()})
    else:
        _print_comparison(result)
        print(f"Wrote {output}{f' and {report}' if report else ''}.")


@app.command()
@with_log_options
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx")],
    log: Annotated[Path, typer.Argument(metavar="LOG")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.csv")],
    log_options: LogOptions,
) -> None:
    """Write a log's forecasts and their intervals, a row for each tick and step ahead."""
    from ground.forecast import graph as graphs
    from ground.forecast.windows import Flight

    console.check_output(output, [model, log, log_options.dbc], graphs.holds_forecasts(output))
    graph = graphs.Graph.read(model)
    if (task := graph.task) is None:
        raise InputError(
            f"{model}: it doesn't name its channels. Give a graph from `faultwing forecast train`."
        )
    (read,) = read_logs([log], log_options.format)
    table = graphs.predict(graph, task, Flight.of(read, task.inputs, task.rate_hz))
    with replacing(output) as file:
        table.write_csv(file)
    print(f"Wrote {table.height // task.horizon:,} forecasts to {output}.")


def _names(option: str, text: str) -> tuple[str, ...]:
    names = tuple(channel_names(text) or [""])
    if not all(names) or len(set(names)) < len(names) or len(names) > MAX_CHANNELS:
        raise InputError(f"{option}: give 1 to {MAX_CHANNELS} different channels, as A,B,C.")
    return names


def _without(logs: list[Path], tests: list[Path]) -> list[Path]:
    """No test flight, which a pattern such as *.csv also matches."""
    held = {path.resolve() for path in tests}
    if not (rest := [path for path in logs if path.resolve() not in held]):
        raise InputError(f"{logs[0]}: every log is a --test flight. Give another to learn from.")
    return rest


def _flights(paths: list[Path], task: "Task", log_format: "LogFormat") -> list["Flight"]:
    from ground.forecast.windows import Flight

    logs = read_logs(paths, log_format)
    return [Flight.of(log, task.columns, task.rate_hz) for log in logs]


def _print_comparison(result: "Comparison") -> None:
    kind = "test" if result.is_test else "validation"
    print(f"Squared error relative to persistence, on {result.scored.names} ({kind}):")
    ranked = sorted(result.scores.items(), key=lambda item: item[1].ratio)
    console.print_table(
        ["model", "all", "steady", "transition"],
        ([name, *(f"{x:.3f}" for x in (s.ratio, *s.by_state))] for name, s in ranked),
    )
    shares = {f"{share:.0%}": ratio for share, ratio in result.by_share.items()}
    for study, ratios in [("Pretraining share", shares), ("Gap filling", result.by_filling)]:
        if ratios:
            print(f"{study}: {', '.join(f'{key} {x:.3f}' for key, x in ratios.items())}.")
    print(result.verdict)
    if result.is_test:
        print(f"The 90% intervals cover {result.coverage.mean():.1%}.")
    else:
        print("These flights calibrated the 90% intervals. Give --test flights to check them.")
