import pytest

from ground.logs import read_labels, read_log
from tests.support import faultwing


def simulate(arguments, folder):
    return faultwing("simulate", *arguments.split(), "-o", folder)


def test_all_gives_healthy_runs_and_each_of_the_ten_faults(tmp_path):
    assert simulate("eps --fault all --runs 1", tmp_path).status == 0
    labels = read_labels(tmp_path / "labels.csv")
    assert [label.fault for label in labels] == [f"F{k}" for k in range(1, 11)]
    assert all(1 <= label.start <= 2.5 and label.end == 4 for label in labels)
    assert len(list(tmp_path.glob("eps_healthy_*.csv"))) == 8


def test_options_shape_every_fault_named(tmp_path):
    shape = "--start 1 --end 3 --severity 0.25 --intermittent 1 --duty 0.2 --noise 0"
    assert simulate(f"eps --fault F1+F8 --runs 1 {shape}", tmp_path).status == 0
    labels = read_labels(tmp_path / "labels.csv")
    assert [(label.start, label.end, label.fault) for label in labels] == [
        (1, 3, "F1"),
        (1, 3, "F8"),
    ]
    log = read_log(tmp_path / labels[0].log)
    for name in ("FS_Nozzle_V", "AC_Instru_V"):
        left = log.channel(name)[[110, 130, 210, 310]] / log.channel(name)[0]
        assert left == pytest.approx([0.75, 1, 0.75, 1], abs=0.01)


def test_the_scenario_as_waveforms(tmp_path):
    assert simulate("eps --scenario paper --waveforms", tmp_path).status == 0
    assert len(read_labels(tmp_path / "labels.csv")) == 9
    assert len(read_log(tmp_path / "eps_paper_s0_001.csv").time) == 5 * 8000 + 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("eps --fault F1+F11", '"F11"'),
        ("eps --fault F1+", 'no fault ""'),
        ("eps --fault F1+F1", "twice"),
        ("eps --fault F1 --severity 80", "at most 1"),
        ("eps --fault F1 --severity nan", "at most 1"),
        ("eps --fault F1 --start 4", "over at 4 s"),
        ("eps --fault F1 --start 2 --end 1", "an end after"),
        ("eps --fault F1 --intermittent 0", "a period"),
        ("eps --fault F1 --intermittent 1 --duty 50", "a duty"),
        ("eps --fault F1 --duty 0.3", "--intermittent"),
        ("eps --severity 0.5", "--fault"),
        ("eps --noise nan", "--noise"),
        ("eps --scenario papers", "It has paper"),
        ("eps --scenario paper --fault F1", "--fault"),
        ("valve --waveforms", "has none"),
    ],
)
def test_a_bad_option_gets_one_line_and_writes_nothing(arguments, said, tmp_path):
    outcome = simulate(arguments, tmp_path / "out")
    (line,) = outcome.err.splitlines()
    assert outcome.status == 2
    assert said in line
    assert not (tmp_path / "out").exists()
