"""A tiny MAE, trained for real."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from ground.extras import DEEP

if not DEEP.is_installed():
    pytest.skip(DEEP.missing("Training a forecast"), allow_module_level=True)

import torch

from ground.forecast import compare, fitting, transfer
from ground.forecast.mae import Autoencoder, Encoder
from ground.forecast.recipe import Recipe
from ground.forecast.report import write_report
from ground.forecast.train import Trainer, share_of
from ground.forecast.windows import Flight, Task
from onboard.errors import InputError
from tests.ground.test_formats import DBC, write_capture
from tests.support import alarms_of, as_log, build_bundle, faultwing, plant_columns, write_csv

TASK = Task(("u", "y"), ("y", "z"), 1.0, history=16, horizon=2)
QUICK = Recipe(steps=10, members=1)
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from faultwing.cli import main; main()"


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    torch.set_num_threads(1)


def trainer(recipe=QUICK, task=TASK, **options):
    logs = [as_log(plant_columns(150, seed), f"<b>{seed}.csv") for seed in range(2)]
    return Trainer(task, [Flight.of(log, task.columns, 1) for log in logs], recipe, **options)


def weights(trained):
    return torch.nn.utils.parameters_to_vector(trained.forecaster.parameters())


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, one_thread):
    folder = tmp_path_factory.mktemp("tiny")
    logs = [write_csv(folder / f"{seed}.csv", plant_columns(600, seed)) for seed in range(4)]
    options = "--inputs u,y --targets y --rate 1 --history 16 --horizon 2 --steps 150 --members 2"
    (folder / "unseen").mkdir()
    (folder / "unseen/3.csv").symlink_to(logs[3])
    more = ["--test", folder / "unseen", "-o", folder / "tiny.onnx", "--json"]
    return folder, faultwing("forecast", "train", *logs, *options.split(), *more).json


def test_it_learns_and_its_intervals_cover_an_unseen_flight(tiny):
    folder, result = tiny
    assert result["models"]["MAE"]["relative_mse"] < 0.1
    assert 0.85 <= result["coverage"]["y"] <= 0.99
    # The plant is linear, and the verdict must own up to it.
    assert result["verdict"].startswith(("A simpler model wins", "A simpler model does most"))
    assert result["ridge_share"] > 0.5
    assert result["models"]["MAE"]["relative_mse"] < 1.1 * result["models"]["ridge"]["relative_mse"]
    assert not list(folder.glob("*.checkpoints"))
    assert b"forecaster.py" not in (folder / "tiny.onnx").read_bytes()


def test_predict_gives_the_logs_units_without_torch(tiny):
    folder, result = tiny
    words = ["forecast", "predict", folder / "tiny.onnx", folder / "3.csv", "-o", folder / "p.csv"]
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *words], check=True)
    table = pl.read_csv(folder / "p.csv").filter(pl.col("time") < 598)
    measured = plant_columns(600, 3)["y"][(table["time"] + table["ahead_s"]).cast(int)]
    mse = np.mean(np.square(table["y"].to_numpy() - measured))
    assert mse == pytest.approx(np.mean(result["models"]["MAE"]["mse"]), rel=1e-3)
    assert ((table["y low"] < table["y"]) & (table["y"] < table["y high"])).all()


def test_predict_replaces_its_own_table_and_never_a_log(tiny):
    folder, _ = tiny
    words = ["forecast", "predict", folder / "tiny.onnx", folder / "3.csv", "-o"]
    outputs = ["again.csv", "again.csv", "2.csv"]
    assert [faultwing(*words, folder / name).status for name in outputs] == [0, 0, 2]


def test_it_learns_from_can_captures_and_forecasts_one(tmp_path):
    (tmp_path / "bus.dbc").write_text(DBC)
    log, model = write_capture(tmp_path / "bus.log", plant_columns(200)), tmp_path / "bus.onnx"
    task = "--inputs Engine.u,Engine.y --targets Engine.y --rate 1 --history 16 --horizon 2"
    dbc, quick = ["--dbc", tmp_path / "bus.dbc"], ["--steps", 5, "--members", 1]
    trained = faultwing("forecast", "train", log, *task.split(), *dbc, *quick, "-o", model)
    assert (trained.status, "intervals cover" in trained.out) == (0, False)
    assert faultwing("forecast", "predict", model, log, *dbc, "-o", tmp_path / "p.csv").status == 0
    forecasts = pl.read_csv(tmp_path / "p.csv")["Engine.y"]
    assert (len(forecasts), forecasts.mean()) == (2 * (200 - 15), pytest.approx(20, abs=2))


def test_it_runs_onboard_as_in_replay(tiny):
    folder, _ = tiny
    check = f"{{ kind = 'forecast', channel = 'y', graph = '{folder / 'tiny.onnx'}' }}"
    spec = f"rate_hz = 1\nchannels = {{ u = {{}}, y = {{}} }}\nchecks.course = {check}"
    bundle, columns = (
        build_bundle(folder / "m.fwb", spec, plant_columns(900)),
        plant_columns(200, 7),
    )
    columns["y"][150:] = 20
    assert 150 <= alarms_of(bundle, columns)[0] < 170
    result = json.loads(
        faultwing("hil", bundle, write_csv(folder / "f.csv", columns), "--json").out
    )
    assert (result["ticks"], result["mismatches"]) == (200, 0)
    with pytest.raises(InputError, match="trained at 1 Hz"):
        build_bundle(folder / "x.fwb", spec.replace("rate_hz = 1", "rate_hz = 2"), columns)


def test_a_run_that_is_stopped_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_S", 0)
    steps = []

    def stop_once(doing, step, _):
        steps.append((doing, step))
        if len(steps) == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer(checkpoints=tmp_path, progress=stop_once).train()
    resumed = trainer(checkpoints=tmp_path, progress=stop_once).train()
    assert len(steps) == len(set(steps)) == 2 + 10
    assert torch.equal(weights(resumed), weights(trainer().train()))
    other = trainer(replace(QUICK, seed=1), checkpoints=tmp_path).train()
    assert not torch.equal(weights(resumed), weights(other))


def test_the_encoder_never_sees_a_masked_patch():
    encoder, patches = Encoder(TASK), torch.randn(1, 10, 8, requires_grad=True)
    seen = []
    encoder.register_forward_hook(lambda _, inputs, tokens: seen.append(tokens))
    Autoencoder(encoder, mask_share=0.7)(patches)
    (seen[0] * torch.randn_like(seen[0])).sum().backward()
    assert int(patches.grad[0].any(dim=1).sum()) == 3
    assert len(share_of(np.arange(1000), 0.6)) == 600


def test_an_encoder_carries_over_to_other_channels(tmp_path):
    source, path = trainer().train().forecaster, tmp_path / "encoder.pt"
    transfer.write_encoders(path, source, TASK)
    task = replace(TASK, inputs=("z", "y", "u"))
    theirs, ours = source.members[0].encoder, Encoder(task)
    transfer.adopt(ours, transfer.read_encoders(path), 0, task)
    assert torch.equal(ours.layers[0].merge.weight, theirs.layers[0].merge.weight)
    assert torch.equal(ours.embed.weight[:, 8:], theirs.embed.weight[:, :4])
    tuned = trainer(replace(QUICK, pretrained=path), task).train()
    assert not torch.equal(weights(tuned), weights(trainer(QUICK, task).train()))
    for content in (b"", b"junk", path.read_bytes()[:999]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="--save-encoder"):
            transfer.read_encoders(path)


def test_the_report_has_every_rival_and_study(tmp_path):
    run = trainer(replace(QUICK, steps=3))
    result = compare.compare(run, run.train(), None)
    compare.add_networks(result, run)
    compare.add_studies(result, run)
    write_report(tmp_path / "report.html", "m.onnx", run.recipe, result)
    page = (tmp_path / "report.html").read_text()
    for words in ("ResNet18", "SENet18", "extra trees", "no pretraining", "cubic", "&lt;b&gt;1"):
        assert words in page
    assert result.by_filling["no gaps"] == pytest.approx(result.scores["MAE"].ratio)
    assert result.by_filling["hold"] != result.by_filling["linear"]
