"""Errors, and how they cross the pipe."""

import sys
import traceback
from pathlib import Path
from typing import Any


class CallError(Exception):
    """A call failed or was refused. It is built from the log, so it is the same live and in a replay."""

    def __init__(self, code: str, message: str) -> None:
        Exception.__init__(self, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class RaisedError(CallError):
    """The call's own function raised. Where it can be, this is also an instance of the class that it raised."""


class OutcomeUnknown(Exception):
    """Raise this from a step or tool that cannot tell whether its effect happened. The call then counts as cut."""


class Stopped(BaseException):
    """The session has parked, been cancelled or left this worker. Nothing that the run does counts any more."""


def describe(error: BaseException) -> dict[str, Any]:
    """What the log keeps of an exception, and what the model gate needs to decide on a retry."""
    kind = type(error)
    if isinstance(error, CallError) and not isinstance(error, RaisedError):
        return {"code": error.code, "message": str(error)}
    # An interrupted function may have had its effect.
    unknown = isinstance(error, OutcomeUnknown) or not isinstance(error, Exception | SystemExit)
    described: dict[str, Any] = {
        "code": "outcome_unknown" if unknown else "python_error",
        "message": str(error) or kind.__name__,
        "name": f"{kind.__module__}.{kind.__name__}",
    }
    for source in (error.__cause__, error):
        status = getattr(source, "status_code", None) or getattr(source, "code", None)
        if isinstance(status, int) and 300 <= status < 600:
            headers = getattr(getattr(source, "response", None), "headers", None) or {}
            delays = {name: str(headers[name]) for name in ("retry-after", "retry-after-ms") if name in headers}
            described |= {"status": status, "headers": delays}
    return described


def revive(stored: dict[str, Any]) -> CallError:
    code, message = stored["code"], stored["message"]
    if code != "python_error":
        return CallError(code, message)
    # The log never causes an import.
    module, _, name = stored.get("name", "").rpartition(".")
    original = getattr(sys.modules.get(module), name, None)
    if isinstance(original, type) and issubclass(original, Exception):
        try:
            revived: CallError = type(name, (RaisedError, original), {"__module__": module})(code, message)
            return revived
        except (TypeError, AttributeError):
            pass
    return RaisedError(code, message)


def explain(error: BaseException) -> str:
    """The exception, then the last frames of its traceback that are in the user's own code."""
    if isinstance(error, BaseExceptionGroup):
        return explain(error.exceptions[0])
    theirs = (str(Path(__file__).parent), str(Path(traceback.__file__).parent), "<")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(theirs) and "site-packages" not in frame.filename
    ]
    summary = f"{type(error).__name__}: {error}"
    return "\n".join([summary, "".join(traceback.format_list(frames[-5:]))]).strip()
