"""What the adapters share in passing a call through a gate."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from pydantic_core import to_jsonable_python

from .. import Attempt, CallError, Json
from .._errors import as_raised
from .._link import encode
from ._numbers import same


class Raised:
    """Gives a framework the exception that its own model or tool raised, in place of the gate's failure."""

    def __init__(self) -> None:
        self._live: Exception | None = None

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Goes around the model or the tool."""
        try:
            yield
        except Exception as error:
            self._live = error
            raise

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Goes around the gate."""
        try:
            yield
        except CallError as failure:
            if not failure._raised:
                raise
            error = as_raised(failure, self._live)
            raise error from error.__cause__


def too_large(tool: str) -> CallError:
    """For a result that is more than text, which the log has cut short."""
    limit = 'its result is larger than "limits.resultBytes" lets the log keep'
    return CallError("not_serializable", f'The tool "{tool}" ran, but {limit}. Return less, or raise that limit.')


def without_effect(attempt: Attempt, stored: Json) -> Json:
    """For a result which says that the tool failed, or stopped to ask and will run again.

    The gate gives the same result back, but frees the call's `once` key and its units.
    """
    if attempt._counted:
        raise CallError("no_effect", stored if isinstance(stored, str) else encode(stored))
    return stored


@cache
def warn_once(message: str) -> None:
    print(f"Perdure: {message}", file=sys.stderr)


def as_json(value: object) -> Json:
    return to_jsonable_python(value, bytes_mode="base64", fallback=str, inf_nan_mode="strings")


def admitted(given: dict[str, Any], shown: dict[str, Json], allowed: dict[str, Json]) -> dict[str, Any]:
    """The arguments to run a tool with, once the gate has been shown their parsed form and has allowed `allowed`.

    The tool parses them itself, so those that nobody changed go to it as they were given.
    """
    if same(allowed, shown):
        return given
    unchanged = {name for name in allowed if name in shown and same(allowed[name], shown[name])}
    return allowed | {name: value for name, value in given.items() if name in unchanged}
