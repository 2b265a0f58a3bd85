"""The worker reads JSON as JavaScript does, so 5.0 comes back as 5, and a long id is rounded. These undo that."""

import copy
import json
from collections.abc import Iterator
from contextlib import suppress

from .. import Json
from .._link import encode

_EXACT = "$exact"
_LARGEST_EXACT = 2**53


def exactly(value: dict[str, Json]) -> dict[str, Json]:
    """Adds, as text, the numbers that would not come back as they are."""
    numbers = lossy_numbers(value)
    return value | {_EXACT: numbers} if numbers else value


def restored(stored: dict[str, Json]) -> Json:
    return with_numbers({name: each for name, each in stored.items() if name != _EXACT}, stored.get(_EXACT, []))


def lossy_numbers(value: Json) -> list[Json]:
    return list(_lossy(value, [0]))


def _lossy(value: Json, path: list[str | int]) -> Iterator[Json]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _lossy(each, [*path, name])
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _lossy(each, [*path, index])
    elif (type(value) is float and value.is_integer()) or (type(value) is int and abs(value) > _LARGEST_EXACT):
        yield [path, repr(value)]


def with_numbers(stored: Json, numbers: list[Json]) -> Json:
    value = [copy.deepcopy(stored)]
    for (*path, last), text in numbers:
        # A hook or a guardrail may have changed the value since.
        with suppress(LookupError, TypeError, ValueError):
            holder: Json = value
            for step in path:
                holder = holder[step]
            if same(holder[last], number := json.loads(text)):
                holder[last] = number
    return value[0]


def same(first: object, second: object) -> bool:
    """Whether the worker would take the two for equal."""
    return bool(json.loads(encode(first), parse_int=float) == json.loads(encode(second), parse_int=float))
