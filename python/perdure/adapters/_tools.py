"""Sends every LangChain tool of this process through the tool gate, wherever it is called from."""

import gc
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.tools.base import _format_output
from langgraph.errors import GraphBubbleUp

from .. import Attempt, CallError, Json, Turn
from .._errors import RaisedError
from .._turn import running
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
        self.args = tool._filter_injected_args(given) if isinstance(given, dict) else given
        self.bubbling: GraphBubbleUp | None = None

    def is_valid(self) -> bool:
        try:
            self._tool._parse_input(self._given.copy() if isinstance(self._given, dict) else self._given, self._call_id)
        except Exception:
            return False
        return True

    def key(self, turn: Turn) -> str:
        return turn.key(self._tool.name, [place(), self.args])

    def input(self, attempt: Attempt) -> object:
        if attempt.args == self.args:
            return self._given
        if isinstance(self._given, str) or not isinstance(attempt.args, dict):
            return attempt.args
        return attempt.args | {name: value for name, value in self._given.items() if name not in self.args}

    def stored(self, output: object) -> Json:
        if isinstance(output, ToolMessage) and output.artifact is None and output.status == "success":
            output = output.content
        return output if isinstance(output, str) else {_RICH: dump(output)}

    def interrupted(self, signal: GraphBubbleUp) -> Json:
        self.bubbling = signal
        return _INTERRUPTED

    def output(self, stored: Json) -> object:
        """`stored` may also be a result that a person or a hook supplied."""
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
        if not turn or not passage.is_valid():
            return run(self, tool_input, *args, **options)

        def act(attempt: Attempt) -> Json:
            try:
                return passage.stored(run(self, passage.input(attempt), *args, **options))
            except GraphBubbleUp as signal:
                return passage.interrupted(signal)

        try:
            # A call that ended in `interrupt()` is made again, under the next key, as LangGraph would.
            while (stored := turn.tool(self.name, passage.args, act, key=passage.key(turn))) == _INTERRUPTED:
                if passage.bubbling:
                    raise passage.bubbling
        except CallError as error:
            return passage.refused(error)
        return passage.output(stored)

    async def agated(self: BaseTool, tool_input: Any, *args: Any, **options: Any) -> object:
        turn = running.get()
        passage = _Passage(self, tool_input, options.get("tool_call_id"))
        if not turn or not passage.is_valid():
            return await arun(self, tool_input, *args, **options)

        async def act(attempt: Attempt) -> Json:
            try:
                return passage.stored(await arun(self, passage.input(attempt), *args, **options))
            except GraphBubbleUp as signal:
                return passage.interrupted(signal)

        try:
            while (stored := await turn.aio.tool(self.name, passage.args, act, key=passage.key(turn))) == _INTERRUPTED:
                if passage.bubbling:
                    raise passage.bubbling
        except CallError as error:
            return passage.refused(error)
        return passage.output(stored)

    for name, method in {"run": gated, "arun": agated}.items():
        setattr(BaseTool, name, method)
