"""A worker process. It reads jobs from standard input, and writes progress and replies, as `job_types` says."""

import os
import pickle
import queue
import signal
import sys
import threading

from warpforth_lsp.job_types import LENGTH, encode


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal's Ctrl-C is for the server
    # Whatever a library prints must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        while len(head := sys.stdin.buffer.read(LENGTH.size)) == LENGTH.size:
            pending.put(sys.stdin.buffer.read(*LENGTH.unpack(head)))
        os._exit(0)  # the server is gone, and an orderly exit would wait for a running kernel

    def send(message: object) -> None:
        replies.write(encode(message))
        replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    from warpforth_lsp import jobs

    jobs.warm_up()
    while True:
        send(jobs.perform(pickle.loads(pending.get()), send))


if __name__ == "__main__":
    main()
