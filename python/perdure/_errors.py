"""Errors, and how they cross the pipe."""

import shlex
import sys
import traceback
from pathlib import Path
from typing import Any

from ._foreign import portrait, rebuild

_LANGCHAIN = ("core", "classic", "community", "openai", "anthropic", "google_genai", "aws", "ollama", "mcp_adapters")
_PACKAGES = {"langgraph", "langchain", "litellm", "openai", "anthropic", "pydantic", "mcp"}
_PACKAGES |= {f"langchain_{name}" for name in _LANGCHAIN}


class CallError(Exception):
    """A call failed or was refused. It is built from the log, so it is the same live and in a replay."""

    _raised: dict[str, Any] | None = None
    """The `message` and the portrait of the exception behind it, if a gate logged one."""

    def __init__(self, code: str, message: str) -> None:
        Exception.__init__(self, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class RaisedError(CallError):
    """The call's own function raised. Where it can be, this is also an instance of the class that it raised."""


class FrameworkError(RaisedError):
    """What a framework's own model or tool raised, with its words, its arguments and its attributes."""

    _words: str
    _failure: CallError

    def __str__(self) -> str:
        return self._words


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
        "foreign": portrait(error),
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


def as_raised(failure: CallError, live: BaseException | None) -> BaseException:
    """The exception behind a failed call, for a framework's handlers. `live` is the one that this run saw, if any."""
    if not failure._raised:
        return failure
    message, foreign = failure._raised["message"], failure._raised["foreign"]
    # A guardrail may have redacted the message, and the model must not read more than the log has.
    if live is not None and (str(live) or type(live).__name__) != message:
        live = None
    error = rebuild(foreign, message, FrameworkError, live)
    if isinstance(error, FrameworkError):
        error._words, error._failure = "" if foreign["length"] == 0 else message, failure
        vars(error).setdefault("code", failure.code)
    return error


def reworded(error: Exception, message: str) -> BaseException:
    """An exception like `error`, which holds none of its text but `message`."""
    failure = RaisedError("python_error", message)
    failure._raised = {"message": message, "foreign": portrait(error)}
    return as_raised(failure, None)


def failure_of(error: BaseException) -> dict[str, Any]:
    """What a turn fails with. A model's error that was only passed on fails it in the gate's words."""
    if isinstance(error, FrameworkError) and type(error._failure) is CallError:
        error = error._failure
    if type(error) is CallError:
        return {"code": error.code, "message": str(error)}
    if isinstance(error, ModuleNotFoundError):
        return {"code": "python_error", "message": f"{explain(error)}\n{how_to_install(error)}"}
    return {"code": "python_error", "message": explain(error)}


def how_to_install(error: ModuleNotFoundError) -> str:
    package = _package_of(error)
    command = f"{shlex.quote(sys.executable)} -m pip install {package or 'PACKAGE'}"
    return f"Install it for this interpreter, or set PERDURE_PYTHON to one that has it. Run: {command}"


def _package_of(error: ModuleNotFoundError) -> str | None:
    """Most modules do not have their package's name, and a guess could lead to a stranger's package."""
    first, _, rest = (error.name or "").partition(".")
    if first == "google":
        # Without any of Google's packages, the error names only the namespace.
        frames = traceback.extract_tb(error.__traceback__)
        wanted = rest or (frames[-1].line or "" if frames else "")
        return next((f"google-{name}" for name in ("adk", "genai") if name in wanted), None)
    return first.replace("_", "-") if first in _PACKAGES else None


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
