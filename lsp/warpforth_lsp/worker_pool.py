"""The server's pool of worker processes, which compile and run. `worker` is their main module.

A CUDA fault poisons a process and a running kernel cannot be cancelled, so a worker is kept warm while all
goes well, and is otherwise killed and replaced.
"""

import asyncio
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from warpforth_lsp.job_types import LENGTH, Job, Reply, Result, encode

_MOST_AT_ONCE = 4
_MOST_IDLE = 2  # one for runs, and one for a preview beside them


class WorkerError(Exception):
    """A worker crashed or did not answer in time. `code` becomes the result's `failure`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class WorkerPool:
    def __init__(self) -> None:
        self._idle: list[asyncio.subprocess.Process] = []
        self._all: set[asyncio.subprocess.Process] = set()
        # Each kind of job has its own limit, so that endless kernels cannot hold up a preview.
        self._slots: defaultdict[type, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_MOST_AT_ONCE))
        self._replacements: set[asyncio.Task[None]] = set()
        self._is_closed = False
        self._cleanup: asyncio.Task[None] | None = None

    async def submit(self, job: Job[Result], seconds: float, on_progress: Callable[[str], None]) -> Reply[Result]:
        """Gives a job to a worker, and returns its reply, or raises `WorkerError` after `seconds`."""
        async with self._slots[type(job)]:
            process, is_reusable = await self._acquire(), False
            try:
                async with asyncio.timeout(seconds):
                    reply = await _exchange(process, job, on_progress)
                is_reusable = not reply.retires_worker
                return reply
            except TimeoutError:
                raise WorkerError("timeout", f"there was no answer after {seconds:g} s") from None
            except WorkerError:
                if self._is_closed:
                    raise asyncio.CancelledError from None
                raise
            finally:
                self._release(process, is_reusable)

    async def close(self) -> None:
        self._is_closed = True
        await asyncio.gather(*self._replacements, return_exceptions=True)
        await asyncio.gather(*map(self._terminate, list(self._all)))

    async def _close_when_loop_ends(self) -> None:
        """Closes the pool however the server ends, since the event loop then cancels this task and waits for it."""
        try:
            await asyncio.Event().wait()
        finally:
            await self.close()

    async def _acquire(self) -> asyncio.subprocess.Process:
        await asyncio.shield(
            asyncio.gather(*self._replacements, return_exceptions=True)
        )  # a replacement may be on its way
        while self._idle:
            if (process := self._idle.pop()).returncode is None:
                return process
            self._all.discard(process)
        return await self._start()

    async def _start(self) -> asyncio.subprocess.Process:
        self._cleanup = self._cleanup or asyncio.create_task(self._close_when_loop_ends())
        try:
            # -P: nothing in the folder that the editor opened may stand in for a module.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "warpforth_lsp.worker"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
            )
        except OSError as error:
            raise WorkerError("crash", f"the worker process cannot be started: {error}") from None
        self._all.add(process)
        return process

    def _release(self, process: asyncio.subprocess.Process, is_reusable: bool) -> None:
        if is_reusable and len(self._idle) < _MOST_IDLE:
            self._idle.append(process)
            return
        _kill(process)
        replacement = asyncio.create_task(self._replace(process))
        self._replacements.add(replacement)
        replacement.add_done_callback(self._replacements.discard)

    async def _replace(self, process: asyncio.subprocess.Process) -> None:
        await self._terminate(process)
        if not self._idle and not self._is_closed:
            with suppress(WorkerError):  # the next job will try again, and say so
                self._idle.append(await self._start())

    async def _terminate(self, process: asyncio.subprocess.Process) -> None:
        _kill(process)
        await process.wait()
        self._all.discard(process)


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()


async def _exchange(
    process: asyncio.subprocess.Process, job: Job[Result], on_progress: Callable[[str], None]
) -> Reply[Result]:
    """Sends a job to a worker, passes on its progress, and returns its reply."""
    assert process.stdin and process.stdout
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        process.stdin.write(encode(job))
        await process.stdin.drain()
        while True:
            (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
            message: str | Reply[Result] = pickle.loads(await process.stdout.readexactly(length))
            if not isinstance(message, str):
                return message
            on_progress(message)
    status = await process.wait()
    how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    raise WorkerError("crash", f"the worker process {how}; the server's log may say why")
