import io

import numpy as np
import pytest
from PIL import Image

from ground.evaluate.replay import Replayer
from ground.evaluate.score import score_log
from ground.export.manifest import Threshold
from ground.logs import Label
from ground.report import page, timeline
from tests.support import plant_columns, write_csv


@pytest.fixture
def late(bundle, tmp_path):
    """A log whose alarm comes 600 s after its label starts."""
    columns = plant_columns(4000, 1)
    columns["y"][2600:] += 5
    path, replayer = write_csv(tmp_path / "late.csv", columns), Replayer(bundle)
    label = Label("late.csv", 2000, 3999, "bias")
    return replayer, path, score_log(replayer.replay_file(path), [label])


def test_states_and_labelled_time_keep_their_colours(late):
    picture = Image.open(io.BytesIO(next(page._pictures(*late)).png)).convert("RGB")
    commonest = np.array([colour for _, colour in sorted(picture.getcolors())[-6:]])
    ok, labelled = (0xCF, 0xE8, 0xD5), 255 - 0.1 * (255 - np.array([0x7B, 0x52, 0xAB]))
    for wanted in (ok, labelled):
        assert np.abs(commonest - wanted).max(axis=1).min() <= 2


def test_a_close_up_reaches_the_alarm(late, monkeypatch):
    monkeypatch.setattr(page, "plot_log", lambda *arguments: arguments[-1])
    start, end = list(page._pictures(*late))[1].png
    assert start < 2000 < 2610 < end < 3000


@pytest.mark.parametrize("sign", [1, -1])
def test_a_large_fault_does_not_draw_healthy_values_at_their_limit(sign):
    limits = {"low": None, "high": 2} if sign > 0 else {"low": -2, "high": None}
    threshold = Threshold.model_construct(**limits, calibrated=False)
    shares = timeline._share_of_threshold(sign * np.array([0, 1, 2, 40.0]), threshold)
    assert (sign * shares).tolist() == [0, 0.5, 1, 20]
