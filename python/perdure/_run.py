"""One run of a turn: its keys, and its calls to the worker, blocking or awaited."""

import asyncio
import hashlib
import inspect
import json
import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeAlias

from ._errors import CallError, Stopped, describe, revive
from ._link import Attempt, Json, Link, Message, encode

Act: TypeAlias = Callable[[Attempt], Any]

# A replay skips a finished tool, so the calls inside it must be counted apart.
_enclosing: ContextVar[str] = ContextVar("perdure_enclosing", default="")
# The event loop keeps only weak references to tasks.
_acting: set[asyncio.Task[None]] = set()


@contextmanager
def inside(key: str) -> Iterator[None]:
    token = _enclosing.set(f"{key}/")
    try:
        yield
    finally:
        _enclosing.reset(token)


class Run:
    def __init__(self, link: Link, number: int) -> None:
        self.link = link
        self.number = number
        self.stopped = False
        self.node: Callable[[], str] = str
        """Names the node of a graph that the calling code is in, if any."""
        self._waiting: set[int] = set()
        self._counts: Counter[str] = Counter()
        self._used: set[str] = set()
        self._lock = threading.Lock()

    def key(self, name: str, identity: object) -> str:
        canonical = json.dumps(json.loads(encode(identity)), sort_keys=True)
        mark = "" if identity is None else f"~{hashlib.sha256(canonical.encode()).hexdigest()[:12]}"
        stem = f"{_enclosing.get()}{name}{mark}"
        with self._lock:
            self._counts[stem] += 1
            return f"{stem}.{self._counts[stem]}"

    def rewind(self) -> None:
        with self._lock:
            self._counts.clear()
            self._used.clear()

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            for call in self._waiting:
                self.link.callers[call]({"type": "stop"})

    def call(self, key: str, request: Message, act: Act | None = None) -> Json:
        """The function runs in the caller's thread, which may own a connection or a lock."""
        inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        with self._asking(key, request, inbox.put):
            while (message := inbox.get())["type"] == "perform":
                self._perform(key, message, act)
        return _result(message)

    async def acall(self, key: str, request: Message, act: Act | None = None) -> Json:
        loop = asyncio.get_running_loop()
        answered: asyncio.Future[Message] = loop.create_future()

        def receive(message: Message) -> None:
            if message["type"] == "perform" and answered.done():
                self.link.decline(message["attempt"])
            elif message["type"] == "perform":
                # A task of its own, so that a failing sibling does not cut it and put it in doubt.
                task = loop.create_task(self._aperform(key, message, act), context=context.copy())
                _acting.add(task)
                task.add_done_callback(_acting.discard)
            elif message["type"] == "stop":
                answered.cancel()
            elif not answered.done():
                answered.set_result(message)

        def deliver(message: Message) -> None:
            try:
                loop.call_soon_threadsafe(receive, message)
            except RuntimeError:  # The caller's loop has closed.
                if message["type"] == "perform":
                    self.link.decline(message["attempt"])

        context = copy_context()
        with self._asking(key, request, deliver):
            return _result(await answered)

    @contextmanager
    def _asking(self, key: str, request: Message, deliver: Callable[[Message], object]) -> Iterator[None]:
        call = next(self.link.ids)
        with self._lock:
            if self.stopped:
                raise Stopped
            if key in self._used:
                raise CallError("duplicate_key", f'The key "{key}" was used twice in one turn. Use turn.key("{key}").')
            self._used.add(key)
            self._waiting.add(call)
            self.link.callers[call] = deliver
        try:
            if request["verb"] == "enter":
                self.link.send("enter", run=self.number, id=call, **request)
            else:
                self.link.send("call", run=self.number, id=call, key=key, node=self.node(), request=request)
            yield
        finally:
            with self._lock:
                self._waiting.discard(call)
                del self.link.callers[call]

    def _perform(self, key: str, message: Message, act: Act | None) -> None:
        attempt: Attempt = message["orders"]
        if act is None or attempt.aborted.is_set():
            return self.link.decline(message["attempt"])
        try:
            with inside(key):
                result = act(attempt)
        except BaseException as error:
            return self.link.settle(message["attempt"], error=describe(error))
        self.link.settle(message["attempt"], result=result)

    async def _aperform(self, key: str, message: Message, act: Act | None) -> None:
        attempt: Attempt = message["orders"]
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        attempt._cancel = lambda: task and not loop.is_closed() and loop.call_soon_threadsafe(task.cancel)
        if act is None or attempt.aborted.is_set():
            return self.link.decline(message["attempt"])
        try:
            with inside(key):
                result = act(attempt)
                if inspect.isawaitable(result):
                    result = await result
        except BaseException as error:
            return self.link.settle(message["attempt"], error=describe(error))
        self.link.settle(message["attempt"], result=result)


def _result(message: Message) -> Json:
    if message["type"] == "stop":
        raise Stopped
    if "error" in message:
        failure = revive(message["error"])
        failure._raised = message.get("raised")
        raise failure
    return message.get("result")
