"""The pipe to the worker: one JSON object a line."""

import dataclasses
import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any, TypeAlias

from ._errors import CallError

Json: TypeAlias = Any
Message: TypeAlias = dict[str, Any]


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json")
    if isoformat := getattr(value, "isoformat", None):
        return isoformat()
    raise TypeError(f"a {type(value).__name__} is not JSON")


def encode(value: object) -> str:
    try:
        return json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise CallError("not_serializable", f"The value cannot be stored: {error}.") from None


def present(**fields: object) -> Message:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass
class Attempt:
    """One run of the function of a step, a tool or a model call."""

    args: Json
    """A tool's arguments, which a person or a hook may have changed."""
    idempotency_key: str
    """The same for every attempt at this step or tool call, and for no other."""
    max_output_tokens: int | None
    """Send this limit to the model: the budget holds no more."""
    text: Callable[[str], None]
    """Logs a model's text as it streams."""
    aborted: threading.Event = field(default_factory=threading.Event)
    """Set on a timeout, a cancel or a lost lease. A coroutine is also cancelled."""
    _cancel: Callable[[], object] | None = None
    _counted: bool = False
    """The tool's rule has `once` or `spends`."""


class Link:
    """Routes the worker's messages to the calls that wait for them. Any thread may use it."""

    def __init__(self, output: IO[bytes], rules: dict[str, bool | None]) -> None:
        self.rules = rules
        """The tools that have rules, and whether each is a sub-agent."""
        self.ids = itertools.count(1)
        self.callers: dict[int, Callable[[Message], object]] = {}
        self._attempts: dict[int, Attempt] = {}
        self._output = output
        self._writing = threading.Lock()

    def send(self, kind: str, **fields: object) -> None:
        line = encode({"type": kind, **fields}).encode() + b"\n"
        with self._writing:
            self._output.write(line)
            self._output.flush()

    def settle(self, number: int, **outcome: object) -> None:
        try:
            self.send("outcome", attempt=number, **outcome)
        except CallError as error:
            self.send("outcome", attempt=number, error={"code": error.code, "message": f"The call ran. {error}"})
        self._attempts.pop(number, None)

    def decline(self, number: int) -> None:
        self.settle(number, error={"code": "abandoned", "status": 400, "message": "Python gave up on this call."})

    def route(self, message: Message) -> None:
        if message["type"] == "abort":
            if attempt := self._attempts.get(message["attempt"]):
                attempt.aborted.set()
                if attempt._cancel:
                    attempt._cancel()
        elif caller := self.callers.get(message["id"]):
            caller(self._with_attempt(message) if message["type"] == "perform" else message)
        elif message["type"] == "perform":
            self.decline(message["attempt"])

    def _with_attempt(self, message: Message) -> Message:
        number = message["attempt"]
        attempt = self._attempts[number] = Attempt(
            message.get("args"),
            message.get("idempotencyKey", ""),
            message.get("maxOutputTokens"),
            lambda text: self.send("text", attempt=number, text=text) if text else None,
            _counted=message.get("counted", False),
        )
        return {**message, "orders": attempt}
