"""The worker process: it reads a graph and its picks, and then answers windows until it is cut off.

Every message, either way, is one `send_bytes` on the socket that is its standard input.
"""

import json
import signal
import sys
from array import array
from contextlib import suppress
from multiprocessing.connection import Connection

from onboard.forecast import Pick


def serve(link: Connection) -> None:
    name, picks = json.loads(link.recv_bytes())
    content = link.recv_bytes()
    try:
        from onboard.inference import Inference

        graph = Inference(content, name)
    except (ImportError, ValueError) as error:
        # Said before the link closes, since the monitor then kills this process.
        reason = f"its checks stay stale, since the worker can't start: {error}"
        print(f"{name}: {reason}", file=sys.stderr)
        return
    wanted = [Pick(*pick) for pick in picks]
    link.send_bytes(b"")
    while True:
        link.send_bytes(array("f", graph.answer(link.recv_bytes(), wanted)).tobytes())


if __name__ == "__main__":
    # Ctrl-C and `systemctl kill` reach the whole group, and these are the monitor's to act on.
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        serve(Connection(sys.stdin.fileno()))
