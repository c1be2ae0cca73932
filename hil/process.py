"""A target's process, from its start to its certain end."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

_STOP_S = 5
# Becomes the command, having asked Linux for SIGKILL when the rig dies (PR_SET_PDEATHSIG). Left
# alone, a monitor would wait for its pty to come back, and open the next terminal with that name.
_TIED_TO_RIG = """
import ctypes, os, sys
ctypes.CDLL(None).prctl(1, ctypes.c_ulong(9))
if os.getppid() == int(sys.argv[1]):
    os.execvp(sys.argv[2], sys.argv[2:])
"""


@contextmanager
def running(command: Sequence[str]) -> Iterator[tuple[Callable[[], str | None], int]]:
    """Gives a function that says how the process ended (None while it runs), and its id."""
    with tempfile.TemporaryFile() as errors:
        tied = [sys.executable, "-I", "-S", "-c", _TIED_TO_RIG, str(os.getpid()), *command]
        process = subprocess.Popen(
            tied, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors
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
