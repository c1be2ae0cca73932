"""ANFIS training against its PyPI peers, each on one thread."""

from benchmarks.fitting import curve_of, to_equal_error
from benchmarks.harness import NO_PEERS, Context, Rows, duration
from benchmarks.tasks import ANFIS_TASKS
from ground import Anfis

_VENVS = {"anfis-toolbox": "current", "neuro-fuzzy-toolbox": "current", "xanfis": "xanfis"}
_ITERATIONS = (0, 1, 2, 3, 5, 8, 12, 20, None)


def measure(context: Context) -> Rows:
    for name, (make_task, sets, _) in ANFIS_TASKS.items():
        task = make_task()
        is_small = len(task.x_train) < 1000
        models = [Anfis(sets, max_iterations=n) for n in _ITERATIONS]
        ours = curve_of(models, task, repeats=9 if is_small else 2)
        results = {f"Anfis({sets})": ours[-1]}
        if is_small:
            clustered = Anfis(shape="gaussian", rules="cluster", max_rules=16)
            others = {"Jang's hybrid rule": Anfis(2, method="hybrid"), "clustered": clustered}
            results |= zip(others, curve_of(others.values(), task, 2), strict=True)
        for label, (seconds, error) in results.items():
            yield f"{name}: {label}", f"RMSE {error:.3g} in {duration(seconds)}"
        for peer, venv in _VENVS.items() if context.peers else ():
            theirs = context.ask_peer(venv, "anfis", peer, name)
            yield to_equal_error(name, ours, peer, theirs, target=300 if is_small else 20)
    if context.peers is None:
        yield NO_PEERS
