"""A target's process, from its start to its certain end."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

_STOP_S = 5


@contextmanager
def running(command: Sequence[str]) -> Iterator[tuple[Callable[[], str | None], int]]:
    """Gives a function that says how the process ended (None while it runs), and its id."""
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors
        )

        def ended() -> str | None:
            if process.poll() is None:
                return None
            errors.seek(0)
            last_words = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            return f"it exited with status {process.returncode}. {last_words}".strip()

        try:
            yield ended, process.pid
        finally:
            process.terminate()
            try:
                process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
