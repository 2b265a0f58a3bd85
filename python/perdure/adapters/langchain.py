"""A LangChain runnable that is not a graph: a classic `AgentExecutor`, or a chain.

It starts from its top after a crash or a wait, with its finished calls answered from the log.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable
from pydantic_core import to_jsonable_python

from .. import CallError, Json, Turn
from .._link import encode
from ._chat_models import gate_models
from ._tools import executing, gate_tools, tool_names
from ._watcher import Watcher

__all__ = ["adapt", "tool_names"]


def adapt(runnable: Runnable[Any, Any]) -> Callable[[Turn], Awaitable[Json]]:
    if getattr(runnable, "memory", None) is not None:
        raise CallError(
            "invalid_config",
            'Its "memory" would be shared by all sessions. Remove it: earlier turns are passed as "chat_history".',
        )
    gate_models()
    gate_tools()
    is_executor = any(base.__name__ == "AgentExecutor" for base in type(runnable).__mro__)

    async def run(turn: Turn) -> Json:
        executing.set(is_executor)
        given = turn.input
        if is_executor:
            given = {"chat_history": _history(turn)} | (given if isinstance(given, dict) else {"input": given})
        output = await runnable.ainvoke(given, {"callbacks": [Watcher()]})
        if is_executor:
            output = output["output"]
        return str(output.text) if isinstance(output, BaseMessage) else to_jsonable_python(output, fallback=str)

    return run


def _history(turn: Turn) -> list[BaseMessage]:
    def text(value: Json) -> str:
        return value if isinstance(value, str) else encode(value)

    finished = [each for each in turn.history if each["status"] == "completed"]
    return [said for each in finished for said in (HumanMessage(text(each["input"])), AIMessage(text(each["output"])))]
