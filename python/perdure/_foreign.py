"""A portrait of an exception for the log, and an exception like it made from that portrait.

A framework's handlers tell errors apart by class and status. An exception's other text could be a key or a customer's
data, so it is kept only as a place in the message, which the gates clean.
"""

import math
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

_WORDS = ("code", "type", "status", "reason", "param")
_NESTED = ("response", "body", "error", "details")
# Built-in exceptions keep these outside their `__dict__`.
_SLOTS = ("errno", "strerror", "filename")
_LONGEST_WORD = 100
_MOST_FIELDS = 32


def portrait(error: BaseException) -> dict[str, Any]:
    message = str(error)
    drawn: dict[str, Any] = {
        "classes": [[kind.__module__, kind.__qualname__] for kind in type(error).__mro__ if _is_theirs(kind)],
        "length": len(message),
        "args": [_drawn("", each, message, 0) for each in error.args],
        "fields": _fields(_attributes(error), message, 2),
    }
    if _is_validation_error(type(error)):
        drawn["invalid"] = _problems(error, message)
    return drawn


def _is_theirs(kind: type) -> bool:
    return issubclass(kind, Exception) and not any(each.__module__.startswith("perdure.") for each in kind.__mro__)


def _is_validation_error(kind: type) -> bool:
    """Pydantic's allows no subclass, and has a constructor of its own."""
    return kind is getattr(sys.modules.get("pydantic_core"), "ValidationError", None)


def _problems(error: Any, message: str) -> list[Any]:
    lines = [[error.title, each["type"], each["msg"], *each["loc"]] for each in error.errors()[:_MOST_FIELDS]]
    return [[_drawn("", each, message, 0) for each in line] for line in lines]


def _validation_error(drawn: dict[str, Any], message: str) -> BaseException:
    pydantic = sys.modules["pydantic_core"]
    lines = [[_value(each, drawn, message) or 0 for each in line] for line in drawn["invalid"]]
    problems = [
        {"type": pydantic.PydanticCustomError(str(kind), str(words)), "loc": tuple(place), "input": None}
        for _, kind, words, *place in lines
    ]
    error: BaseException = pydantic.ValidationError.from_exception_data(str(lines[0][0]) if lines else "", problems)
    return error


def _attributes(error: BaseException) -> dict[str, object]:
    slots = {name: value for name in _SLOTS if (value := getattr(error, name, None)) is not None}
    return slots | vars(error)


def _fields(values: dict[Any, object], message: str, depth: int) -> dict[str, Any]:
    public = [name for name in values if isinstance(name, str) and not name.startswith("_")]
    return {name: _drawn(name, values[name], message, depth) for name in public[:_MOST_FIELDS]}


def _drawn(name: str, value: object, message: str, depth: int) -> Any:
    """None stands for what is not kept."""
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, str) and name in _WORDS and len(value) <= _LONGEST_WORD:
        return value
    if isinstance(value, str) and value in message:
        return {"span": [message.index(value), message.index(value) + len(value)]}
    if name not in _NESTED or depth == 0:
        return None
    if isinstance(value, dict):
        return {"dict": _fields(value, message, depth - 1)}
    if hasattr(value, "__dict__"):
        return {"object": _fields(vars(value), message, 0)}
    return None


def rebuild(drawn: dict[str, Any], message: str, base: type[Exception], live: BaseException | None) -> BaseException:
    """An instance of `base` and of the exception's class, or else of the nearest class that this process has."""
    module, name = drawn["classes"][0] if drawn["classes"] else ("builtins", "Exception")
    classes: list[Any] = [type(live)]
    if live is None:
        classes = [kind for place in drawn["classes"] if (kind := _imported(*place))]
    for kind in classes:
        if "invalid" in drawn and _is_validation_error(kind):
            return live or _validation_error(drawn, message)
        try:
            bases = (kind,) if issubclass(kind, base) else (base, kind)
            made: type[Exception] = type(name.rpartition(".")[2], bases, {"__module__": module, "__qualname__": name})
            # A constructor's arguments are unknown, so only the built-in part of the object is made.
            error = next(each for each in kind.__mro__ if each.__module__ == "builtins").__new__(made)
        except TypeError:  # The class allows no subclass.
            continue
        return _like_portrait(error, drawn, message) if live is None else _like_live(error, live)
    return live or _like_portrait(base.__new__(base), drawn, message)


def _imported(module: str, name: str) -> type[Exception] | None:
    """The log never causes an import. A search of subclasses also finds a class that a function defined."""
    if module not in sys.modules:
        return None
    pending, seen = [Exception], set()
    while pending:
        kind = pending.pop()
        if (kind.__module__, kind.__qualname__) == (module, name) and _is_theirs(kind):
            return kind
        seen.add(kind)
        pending += [each for each in kind.__subclasses__() if each not in seen]
    return None


def _like_live(error: BaseException, live: BaseException) -> BaseException:
    _assign(error, _attributes(live) | {"args": live.args, "__cause__": live.__cause__})
    return error.with_traceback(live.__traceback__)


def _like_portrait(error: BaseException, drawn: dict[str, Any], message: str) -> BaseException:
    args = [message] if None in drawn["args"] else [_value(each, drawn, message) for each in drawn["args"]]
    _assign(error, _value({"dict": drawn["fields"]}, drawn, message) | {"args": tuple(args)})
    return error


def _value(kept: Any, drawn: dict[str, Any], message: str) -> Any:
    match kept:
        case {"span": [start, end]}:
            # A place means nothing in a message that has been cleaned.
            return message[start:end] if len(message) == drawn["length"] else message
        case {"dict": fields}:
            return {name: _value(field, drawn, message) for name, field in fields.items()}
        case {"object": fields}:
            return SimpleNamespace(**{"headers": {}} | _value({"dict": fields}, drawn, message))
    return kept


def _assign(error: BaseException, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        with suppress(AttributeError, TypeError):
            object.__setattr__(error, name, value)
