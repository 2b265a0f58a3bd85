"""A LangChain runnable that is not a graph: a classic `AgentExecutor`, or a chain.

It starts from its top after a crash or a wait, with its finished calls answered from the log.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompts import MessagesPlaceholder
from langchain_core.runnables import Runnable
from pydantic_core import to_jsonable_python

from .. import CallError, Json, Turn
from .._link import encode
from ._chat_models import gate_models
from ._inputs import parts_of
from ._messages import message_of
from ._tools import executing, gate_tools, tool_names
from ._watcher import Watcher, run_config

__all__ = ["adapt", "tool_names"]


def adapt(runnable: Runnable[Any, Any], settings: dict[str, Json]) -> Callable[[Turn], Awaitable[Json]]:
    if getattr(runnable, "memory", None) is not None:
        raise CallError(
            "invalid_config",
            'Its "memory" would be shared by all sessions. Remove it: earlier turns are passed as "chat_history".',
        )
    if "context" in settings.get("config", {}):
        raise CallError("invalid_config", 'Only a graph takes "config.context". Use "config.configurable".')
    gate_models()
    gate_tools()
    is_executor = any(base.__name__ == "AgentExecutor" for base in type(runnable).__mro__)

    async def run(turn: Turn) -> Json:
        executing.set(is_executor)
        given = await _executor_input(turn, runnable) if is_executor else _chain_input(turn, runnable)
        output = await runnable.ainvoke(given, run_config(settings, [Watcher()]))
        if is_executor:
            output = output["output"]
        return str(output.text) if isinstance(output, BaseMessage) else to_jsonable_python(output, fallback=str)

    return run


def _chain_input(turn: Turn, chain: Runnable[Any, Any]) -> object:
    if turn.number in turn._parts and chain.InputType == LanguageModelInput:
        return [message_of(parts_of(turn) or [])]
    return turn.input


async def _executor_input(turn: Turn, executor: Runnable[Any, Any]) -> dict[str, Any]:
    # A model call is known by its messages, so a turn that began with parts as JSON text must go on that way.
    as_parts = bool(turn._parts) and await turn.aio.patched("perdure-parts")
    history = _history(turn, turn._parts if as_parts else {})
    parts = parts_of(turn) if as_parts else None
    if not parts:
        return {"chat_history": history} | (turn.input if isinstance(turn.input, dict) else {"input": turn.input})

    placeholders = _placeholders(executor)
    if "input" in placeholders:
        return {"chat_history": history, "input": [message_of(parts)]}
    # A prompt's "{input}" holds only text, so the files go in a message before it.
    if files := [part for part in parts if part["type"] == "file"]:
        if "chat_history" not in placeholders:
            advice = 'Add MessagesPlaceholder("chat_history") to it.'
            raise CallError("invalid_input", f"The executor's prompt has no place for a file. {advice}")
        history.append(message_of(files))
    return {"chat_history": history, "input": "\n\n".join(part["text"] for part in parts if part["type"] == "text")}


def _placeholders(executor: Any) -> set[str]:
    chain = getattr(executor.agent, "runnable", None)
    steps = getattr(chain, "steps", None) or [getattr(executor.agent, "prompt", None)]
    templates = [each for step in steps for each in getattr(step, "messages", [])]
    return {each.variable_name for each in templates if isinstance(each, MessagesPlaceholder)}


def _history(turn: Turn, parts: dict[int, Json]) -> list[BaseMessage]:
    def text(value: Json) -> str:
        return value if isinstance(value, str) else encode(value)

    messages: list[BaseMessage] = []
    for number, past in enumerate(turn.history, turn.number - len(turn.history)):
        if past["status"] == "completed":
            is_parts = isinstance(parts.get(number), list)
            messages.append(message_of(parts[number]) if is_parts else HumanMessage(text(past["input"])))
            messages.append(AIMessage(text(past["output"])))
    return messages
