"""What the process asks of Linux to keep time: a CPU, a priority and locked memory."""

import os

from onboard.errors import InputError

# MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT. The last keeps threads' unused stacks out of memory.
_LOCK_ALL_ONCE_TOUCHED = 7


def pin_to_cpu(cpu: int) -> None:
    """For this thread, and those that it starts from now on."""
    allowed = sorted(os.sched_getaffinity(0))
    if cpu not in allowed:
        raise InputError(f"--cpu {cpu}: not available. Give one of {str(allowed)[1:-1]}.")
    os.sched_setaffinity(0, {cpu})


def set_priority(priority: int) -> None:
    """For this thread, and those that it starts from now on."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except OSError as error:
        raise InputError(
            f"--priority: {error.strerror}. Raise `ulimit -r`, or LimitRTPRIO in the unit."
        ) from None


def keep_priority_from_children() -> None:
    """What this thread starts from now on gets the ordinary schedule."""
    if os.sched_getscheduler(0) == os.SCHED_FIFO:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_getparam(0))


def lock_memory() -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).mlockall(_LOCK_ALL_ONCE_TOUCHED) != 0:
        raise InputError(
            f"--lock-memory: {os.strerror(ctypes.get_errno())}. Run with `ulimit -l unlimited`,"
            " or LimitMEMLOCK=infinity in the unit."
        )
