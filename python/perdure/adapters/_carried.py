"""What one run of a graph holds outside its checkpoints: its context, and its untracked counters.

A wait at a gate ends the run without the graph knowing, so changes to both are logged, for the run that takes over.
"""

import copy
import dataclasses
import threading
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Self

from langgraph.channels import UntrackedValue
from pydantic import BaseModel

from .. import CallError, Json, Turn
from ._calls import warn_once
from ._values import dump, restore

carrying: ContextVar["Carried | None"] = ContextVar("perdure_carried", default=None)


def new_context(schema: Any, given: Json) -> Any:
    given = copy.deepcopy(given)
    is_class = dataclasses.is_dataclass(schema) or (isinstance(schema, type) and issubclass(schema, BaseModel))
    if not is_class or not isinstance(given, dict):
        return given
    try:
        return schema(**given)
    except (TypeError, ValueError) as error:
        raise CallError("invalid_config", f'"config.context" does not fit {schema.__name__}: {error}') from None


class Carried:
    def __init__(self, turn: Turn, context: Any) -> None:
        self.context = context
        self.counters: dict[str, Json] = {}
        self._turn = turn
        self._lock = threading.Lock()
        for number, record in turn.records:
            if number == turn.number and isinstance(record, dict) and "langgraph_run" in record:
                self._restore(record["langgraph_run"])
        self._logged = {name: _stored(value) for name, value in self._fields().items()}

    def _restore(self, change: Json) -> None:
        self.counters = change.get("counters", self.counters)
        for name in change.get("removed", []):
            self._fields().pop(name, None)
        for name, value in change.get("context", {}).items():
            self._put(name, restore(value))

    def _put(self, name: str, value: object) -> None:
        if isinstance(self.context, dict):
            self.context[name] = value
        elif self.context is not None:
            object.__setattr__(self.context, name, value)

    def _fields(self) -> dict[str, Any]:
        if isinstance(self.context, dict):
            return self.context
        if hasattr(self.context, "__dict__"):
            return dict(vars(self.context))
        return {name: getattr(self.context, name) for name in getattr(self.context, "__slots__", ())}

    def save_context(self) -> None:
        """Only fields that have changed are logged, since a context often holds keys."""
        with self._lock:
            now = {name: _stored(value) for name, value in self._fields().copy().items()}
            changed = {name: each for name, each in now.items() if each != self._logged.get(name)}
            removed = [name for name in self._logged if name not in now]
            if lost := next((name for name, each in changed.items() if not each), None):
                message = f'The context\'s "{lost}" was set to a value that cannot be stored, so a wait would lose it.'
                raise CallError("not_serializable", message)
            self._logged = now
            if changed or removed:
                values = {name: each[0] for name, each in changed.items()}
                self._turn.record({"langgraph_run": {"context": values, "removed": removed}})

    def save_counters(self, counters: dict[str, Json]) -> None:
        if counters != self.counters:
            self.counters = copy.deepcopy(counters)
            self._turn.record({"langgraph_run": {"counters": counters}})


def _stored(value: object) -> list[Json]:
    """Empty for a value such as a connection, which the context's own class makes again for each run."""
    try:
        return [dump(value)]
    except TypeError:
        return []


class CarriedCounter(UntrackedValue[Any]):
    """LangChain counts a run's calls in untracked values. Any other may be untracked to keep it out of storage."""

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        if (carried := carrying.get()) and self.key in carried.counters:
            channel.value = copy.deepcopy(carried.counters[self.key])
        return channel

    def update(self, values: Sequence[Any]) -> bool:
        changed = super().update(values)
        if not changed or not (carried := carrying.get()):
            return changed
        if _is_counter(self.value):
            carried.save_counters(carried.counters | {self.key: self.value})
        else:
            warn_once(f'the untracked value "{self.key}" is lost whenever its session waits, as for an approval.')
        return True


def _is_counter(value: object) -> bool:
    return all(isinstance(each, int) for each in (value.values() if isinstance(value, dict) else [value]))


def with_counters(channels: dict[str, Any]) -> dict[str, Any]:
    carried = dict(channels)
    for name, channel in channels.items():
        if type(channel) is UntrackedValue:
            carried[name] = CarriedCounter(channel.typ, channel.guard)
            carried[name].key = name
    return carried
