"""A worker process. It reads jobs from standard input, and writes progress and results, each as a line of JSON."""

import json
import os
import queue
import signal
import sys
import threading
from typing import Any


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal's Ctrl-C is for the server
    # Whatever a library prints must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="ascii")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            pending.put(line)
        os._exit(0)  # the server is gone, and an orderly exit would wait for a running kernel

    def send(message: dict[str, Any]) -> None:
        print(json.dumps(message, separators=(",", ":")), file=replies, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    from warpforth_lsp import jobs

    jobs.warm_up()
    while True:
        send(jobs.perform(json.loads(pending.get()), lambda text: send({"progress": text})))


if __name__ == "__main__":
    main()
