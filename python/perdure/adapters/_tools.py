"""Sends every LangChain tool of this process through the tool gate, wherever it is called from."""

import copy
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.tools.base import _format_output
from langgraph.errors import GraphBubbleUp

from .. import Attempt, CallError, Json, Turn
from .._errors import RaisedError
from .._turn import running
from ._calls import Raised, admitted, as_json, too_large, without_effect
from ._carried import carrying
from ._pauses import is_misfit
from ._values import dump, restore
from ._watcher import place

_RICH = "$langchain"
_INTERRUPTED = {"$interrupted": True}
executing: ContextVar[bool] = ContextVar("perdure_executing", default=False)
"""An `AgentExecutor` is running. Its calls have no ids, yet their results go to a model."""


def tool_names(_: object) -> set[str]:
    return {each.name for each in gc.get_objects() if BaseTool in type(each).__mro__}


class _Passage:
    def __init__(self, tool: BaseTool, given: str | dict[str, Any], call_id: str | None) -> None:
        self._tool, self._given, self._call_id = tool, given, call_id
        # What the graph injects, such as its state, is not the model's to choose nor a person's to approve.
        self._chosen = tool._filter_injected_args(given) if isinstance(given, dict) else given
        self.args: Json = None
        """What the gate is shown. A rule must judge what the tool will get, so these have been through its schema."""
        self.bubbling: Exception | None = None
        self.raised = Raised()
        self._failed = False

    def parse(self) -> bool:
        """Whether the arguments are valid."""
        try:
            self.args = self._parsed()
        except Exception:
            return False
        return True

    def _parsed(self) -> Json:
        parsed = self._tool._parse_input(copy.copy(self._given), self._call_id)
        if isinstance(parsed, str):
            return parsed
        fields = getattr(self._tool.args_schema, "model_fields", {})
        shown = {}
        for name, value in self._tool._filter_injected_args(parsed).items():
            field = fields.get(name)
            alias = getattr(field, "validation_alias", None)
            given_name = alias if isinstance(alias, str) and name not in self._chosen else name
            # The tool will call the factory again, and may get another value.
            if given_name in self._chosen or not (field and field.default_factory):
                shown[given_name] = as_json(value)
        return shown

    def key(self, turn: Turn) -> str:
        return turn.key(self._tool.name, [place(), self._chosen])

    def options(self, turn: Turn) -> dict[str, Any]:
        for_model = self._call_id is not None or executing.get()
        return {"key": self.key(turn), "schema": self._schema(), "for_model": for_model}

    def _schema(self) -> Json:
        """None where JSON Schema cannot say what the tool takes. The tool still checks an edit when it runs."""
        if not isinstance(self.args, dict):
            return None
        with suppress(Exception):
            own: Any = self._tool.args_schema
            shown: Any = self._tool.tool_call_schema
            schema = shown if isinstance(shown, dict) else shown.model_json_schema()
            # The schema that a model is shown has lost its aliases, under which the arguments may come.
            aliased = any(each.validation_alias for each in getattr(own, "model_fields", {}).values())
            return None if aliased else as_json(schema)
        return None

    def input(self, attempt: Attempt) -> object:
        if isinstance(self._given, str) or not isinstance(attempt.args, dict):
            return attempt.args
        injected = {name: value for name, value in self._given.items() if name not in self._chosen}
        return admitted(self._given, self.args, attempt.args) | injected

    @contextmanager
    def running(self) -> Iterator[None]:
        """A replay skips the tool, so what it wrote to the graph's context is logged before its outcome."""
        try:
            with self.raised.noting():
                yield
        finally:
            if carried := carrying.get():
                carried.save_context()

    def stored(self, output: object) -> Json:
        self._failed = isinstance(output, ToolMessage) and output.status == "error"
        if isinstance(output, ToolMessage) and output.artifact is None and output.status == "success":
            output = output.content
        return output if isinstance(output, str) else {_RICH: dump(output)}

    def interrupted(self, error: Exception) -> Json:
        """The graph's own signals are no failures of the tool. Any other error is raised again."""
        if not isinstance(error, GraphBubbleUp) and not is_misfit(error):
            raise error
        self.bubbling = error
        return _INTERRUPTED

    def ended(self, attempt: Attempt, stored: Json) -> Json:
        return without_effect(attempt, stored) if self._failed or self.bubbling else stored

    def output(self, stored: Json) -> object:
        """`stored` may also be a result that a person or a hook supplied."""
        if isinstance(stored, str) and stored.startswith(f'{{"{_RICH}":'):
            raise too_large(self._tool.name)
        value = restore(stored[_RICH]) if isinstance(stored, dict) and _RICH in stored else stored
        return _format_output(value, None, self._call_id, self._tool.name, "success")

    def refused(self, error: CallError) -> object:
        """The model is told of a refusal. A tool's own exception is left to the framework's rules."""
        if isinstance(error, RaisedError) or (self._call_id is None and not executing.get()):
            raise error
        return _format_output(f"Error: {error}", None, self._call_id, self._tool.name, "error")


def gate_tools() -> None:
    run: Callable[..., Any] = BaseTool.run
    arun: Callable[..., Any] = BaseTool.arun

    def gated(self: BaseTool, tool_input: Any, *args: Any, **options: Any) -> object:
        turn = running.get()
        passage = _Passage(self, tool_input, options.get("tool_call_id"))
        # Bad arguments fail before the tool runs, in the framework's own words, and need no approval.
        if not turn or not passage.parse():
            return run(self, tool_input, *args, **options)

        def act(attempt: Attempt) -> Json:
            try:
                with passage.running():
                    stored = passage.stored(run(self, passage.input(attempt), *args, **options))
            except Exception as error:
                stored = passage.interrupted(error)
            return passage.ended(attempt, stored)

        # A call that ended in `interrupt()` is made again, under the next key, as LangGraph would.
        stored = _INTERRUPTED
        while stored == _INTERRUPTED:
            try:
                with passage.raised.restoring():
                    stored = turn.tool(self.name, passage.args, act, **passage.options(turn))
            except CallError as error:
                return passage.refused(error)
            if passage.bubbling:
                raise passage.bubbling
        return passage.output(stored)

    async def agated(self: BaseTool, tool_input: Any, *args: Any, **options: Any) -> object:
        turn = running.get()
        passage = _Passage(self, tool_input, options.get("tool_call_id"))
        if not turn or not passage.parse():
            return await arun(self, tool_input, *args, **options)

        async def act(attempt: Attempt) -> Json:
            try:
                with passage.running():
                    stored = passage.stored(await arun(self, passage.input(attempt), *args, **options))
            except Exception as error:
                stored = passage.interrupted(error)
            return passage.ended(attempt, stored)

        stored = _INTERRUPTED
        while stored == _INTERRUPTED:
            try:
                with passage.raised.restoring():
                    stored = await turn.aio.tool(self.name, passage.args, act, **passage.options(turn))
            except CallError as error:
                return passage.refused(error)
            if passage.bubbling:
                raise passage.bubbling
        return passage.output(stored)

    for name, method in {"run": gated, "arun": agated}.items():
        setattr(BaseTool, name, method)
