"""All that an ADK tool does besides return a value, so that a replay, which skips the tool, can do the same."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from google.adk.events import EventActions
from google.adk.tools.tool_context import ToolContext
from google.adk.workflow._errors import NodeInterruptedError
from google.genai import types

from .. import Json
from ._adk_gates import Leg
from ._adk_sessions import dump, load
from ._calls import as_json, too_large
from ._numbers import lossy_numbers, with_numbers

_WITH_ACTIONS = "$adk"
_OPENING = f'{{"{_WITH_ACTIONS}":'


class Trail:
    """A call's actions, such as its writes to the state, are stored with its result. The rest has its own record."""

    def __init__(self, leg: Leg, tool: str, key: str, context: ToolContext) -> None:
        self._leg, self._tool, self._key, self._context = leg, tool, key, context
        self._first_event: int | None = None
        """Set if the tool has run in this process."""

    def begin(self) -> None:
        self._first_event = len(self._context.session.events)

    def end(self, result: object, *, failed: bool = False, pause: NodeInterruptedError | None = None) -> Json:
        """Gives what to store as the call's result."""
        context, credentials = self._context, self._leg.credentials
        context.state.has_delta()  # This adds the changes that were made in place, such as to a list.
        actions = credentials.loggable(context.actions).model_dump(mode="json", exclude_defaults=True)
        plain = as_json(result)
        stored = credentials.redacted({_WITH_ACTIONS: actions, "result": plain} if actions else plain)
        # A tool that is a generator or a workflow runs as a node, on a branch that is named after its call.
        since = context.session.events[self._first_event :]
        own = [each for each in since if f"@{context.function_call_id}." in f"{each.branch}."]
        rest = {
            "events": [dump(each, credentials) for each in own],
            "numbers": lossy_numbers(stored),
            "parts": list(_paths_of_parts(result, [0])),
            "failed": stored if failed else None,
            "pause": {"ids": sorted(pause.interrupt_ids)} if pause else None,
        }
        rest = {name: value for name, value in rest.items() if value}
        if rest != self._recorded():
            self._leg.journal.add({"adk_call": rest, "key": self._key})
        return stored

    async def follow(self, stored: Json) -> Any:
        """Gives the call's result. `stored` may also be one that a person or a hook supplied."""
        if isinstance(stored, str) and stored.startswith(_OPENING):
            stored = self._from_cut(stored)
        rest = self._recorded()
        result = with_numbers(rest.get("failed", stored), rest.get("numbers", []))
        actions = {}
        if isinstance(result, dict) and _WITH_ACTIONS in result:
            actions, result = result[_WITH_ACTIONS], result["result"]
        # A tool that has just run has done all this itself, and others may have changed the state since.
        if self._first_event is None:
            await self._redo(EventActions.model_validate(actions), rest.get("events", []))
        if "pause" in rest:
            self._context._interrupt_ids.update(rest["pause"]["ids"])
            raise NodeInterruptedError(interrupt_ids=set(rest["pause"]["ids"]))
        return _with_parts(result, rest.get("parts", []))

    def _from_cut(self, text: str) -> Json:
        """The log keeps only the start of a long result, as text. The actions come first in it."""
        try:
            actions, end = json.JSONDecoder().raw_decode(text, len(_OPENING))
        except ValueError:
            raise too_large(self._tool) from None
        return {_WITH_ACTIONS: actions, "result": text[end:].removeprefix(',"result":')}

    async def _redo(self, actions: EventActions, events: list[Json]) -> None:
        context = self._context
        for event in events:
            invocation = context.get_invocation_context()
            current = load(event | {"invocation_id": invocation.invocation_id, "timestamp": None})
            await invocation.session_service.append_event(context.session, current)
        context.state.update(actions.state_delta)
        for name in actions.model_fields_set - {"state_delta"}:
            setattr(context.actions, name, getattr(actions, name))
        if self._leg.artifacts:
            await self._leg.artifacts.redo_inside(self._key)

    def _recorded(self) -> dict[str, Json]:
        own = [each["adk_call"] for each in self._leg.journal.of_leg("adk_call") if each["key"] == self._key]
        return own[-1] if own else {}


def _paths_of_parts(value: object, path: list[str | int]) -> Iterator[list[str | int]]:
    """ADK sends a `Part` in a result to the model as a file."""
    if isinstance(value, types.Part):
        yield path
    elif isinstance(value, dict | list | tuple):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths_of_parts(each, [*path, step])


def _with_parts(result: Json, paths: list[list[Json]]) -> Any:
    whole = [result]
    for *path, last in paths:
        with suppress(LookupError, TypeError, ValueError):
            holder = whole
            for step in path:
                holder = holder[step]
            holder[last] = types.Part.model_validate_json(json.dumps(holder[last]))
    return whole[0]
