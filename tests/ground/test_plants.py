import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.plants import PLANTS, Injection


@pytest.mark.parametrize("plant", PLANTS.values(), ids=PLANTS)
def test_the_worst_faults_and_noise_give_finite_logs(plant):
    worst = [Injection(name, 0, severity=1) for name in plant.faults]
    faults = [worst, *([fault] for fault in worst)]
    for run in plant.simulate(faults, range(len(faults)), 1000, duration_s=plant.duration_s / 4):
        assert np.isfinite(list(run.channels.values())).all()


@given(st.integers(0, 300), st.integers(1, 300), st.integers(2, 50), st.data())
def test_times_in_decimals_fall_on_their_own_steps(start, length, period, data):
    on = data.draw(st.integers(1, period - 1))
    fault = Injection("x", start / 100, (start + length) / 100, None, period / 100, on / period)
    expected = [start <= k < start + length and (k - start) % period < on for k in range(700)]
    assert fault.share(np.arange(700) * 0.01).tolist() == expected
