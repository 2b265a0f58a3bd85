"""The child process: claims the pipes, imports the agent, and runs the turns that the worker sends."""

import asyncio
import contextlib
import inspect
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

from ._errors import failure_of
from ._link import Link, Message
from ._load import load
from ._run import Run
from ._turn import Turn, running

PROTOCOL = 3
# A blocking call holds its thread while it waits at a gate, so the usual handful would run out.
_THREADS = 1024
_PR_SET_PDEATHSIG = 1


class Server:
    def __init__(self, link: Link) -> None:
        self.agent: Callable[[Turn], Any] | None = None
        # One loop for all turns, since the clients that a module makes are bound to the loop that first uses them.
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        self._link = link
        self._runs: dict[int, tuple[Run, Future[None]]] = {}

    def listen(self, lines: IO[bytes]) -> None:
        try:
            for line in lines:
                self._receive(json.loads(line))
        finally:
            os._exit(0)

    def _receive(self, message: Message) -> None:
        if message["type"] == "run":
            run = Run(self._link, message["run"])
            self._runs[run.number] = run, asyncio.run_coroutine_threadsafe(self._run(run, message), self.loop)
        elif message["type"] == "stop":
            run, task = self._runs.pop(message["run"])
            run.stop()
            task.cancel()
        else:
            self._link.route(message)

    async def _run(self, run: Run, start: Message) -> None:
        assert self.agent
        turn = Turn(run, start)
        running.set(turn)
        try:
            blocks = not inspect.iscoroutinefunction(self.agent)
            output = await asyncio.to_thread(self.agent, turn) if blocks else self.agent(turn)
            self._link.send("end", run=run.number, output=await output if inspect.isawaitable(output) else output)
        except BaseException as error:
            if not run.stopped:
                self._link.send("end", run=run.number, error=failure_of(error))


def _claim_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Moves the protocol to private descriptors. From here on, whatever anything prints goes to standard error."""
    lines, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    output.write(b"\n")  # Ends any line that the interpreter's start-up left open.
    return lines, output


def _follow_worker() -> None:
    # These reach the whole process group, and the worker needs this process while it drains.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    # The closing of the pipe goes unnoticed while native code holds the interpreter's lock.
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def main() -> None:
    lines, output = _claim_pipes()
    _follow_worker()
    target, rules = sys.argv[1], json.loads(sys.argv[2])
    sys.argv = [target]
    settings = json.loads(lines.readline())["settings"]
    link = Link(output, rules)
    server = Server(link)
    threading.Thread(target=server.listen, args=(lines,), daemon=True).start()
    try:
        server.agent = load(target, rules, settings)
    except ModuleNotFoundError as error:
        link.send("failed", error=failure_of(error) | {"code": "missing_package"})
    except BaseException as error:
        link.send("failed", error=failure_of(error))
    else:
        link.send("ready", protocol=PROTOCOL, plain="perdure.adapters" not in sys.modules)
    server.loop.run_forever()
