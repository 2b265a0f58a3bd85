"""Any compiled LangGraph graph, LangChain's `create_agent` included.

A finished node never runs again. One that waited starts from its top, with its finished calls answered from the log.
One that was cut is in doubt, unless it is repeatable.
"""

import asyncio
from collections.abc import Awaitable, Callable

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Interrupt
from pydantic_core import to_jsonable_python

from .. import Json, Turn
from ._chat_models import gate_models
from ._checkpoints import LogSaver
from ._nodes import Graph, NodeWatch, repeatable_paths
from ._tools import gate_tools, tool_names
from ._watcher import Watcher, watching

__all__ = ["adapt", "tool_names"]


def adapt(graph: Graph) -> Callable[[Turn], Awaitable[Json]]:
    gate_models()
    gate_tools()
    repeatable = repeatable_paths(graph)

    async def run(turn: Turn) -> Json:
        saver, watcher = LogSaver(turn), Watcher()
        watching.set(watcher)
        durable = graph.copy({"checkpointer": saver})
        config: RunnableConfig = {
            "configurable": {"thread_id": turn.session_id},
            "callbacks": [watcher, NodeWatch(turn, repeatable)],
        }
        given = None if saver.begun else await _input(durable, config, turn.input)
        if saver.begun:
            await _pause_if_due(turn, durable, config)
        while True:
            state = await durable.ainvoke(given, config, durability="sync")
            interrupts = state.get("__interrupt__") if isinstance(state, dict) else None
            if interrupts:
                answers = await asyncio.gather(*(_ask(turn, each) for each in interrupts))
                given = Command(resume={each.id: answer for each, answer in zip(interrupts, answers, strict=True)})
            elif await _pause_if_due(turn, durable, config):
                given = None
            else:
                return _output(state)
            turn.rewind()

    return run


async def _input(graph: Graph, config: RunnableConfig, given: Json) -> object:
    if "messages" not in graph.channels:
        return given
    if isinstance(given, str):
        given = {"messages": [HumanMessage(given)]}
    if not isinstance(given, dict) or not isinstance(given.get("messages"), list):
        return given
    # A cancel or a fork may have left calls open, and providers refuse those.
    earlier = (await graph.aget_state(config)).values.get("messages", [])
    answered = {each.tool_call_id for each in earlier if isinstance(each, ToolMessage)}
    closing = [
        ToolMessage("The call was interrupted, and may or may not have run.", tool_call_id=call["id"], status="error")
        for each in earlier
        if isinstance(each, AIMessage)
        for call in each.tool_calls
        if call["id"] not in answered
    ]
    return given | {"messages": [*closing, *given["messages"]]}


async def _ask(turn: Turn, interrupt: Interrupt) -> Json:
    value = to_jsonable_python(interrupt.value, fallback=str)
    message = value if isinstance(value, str) else "The graph needs an answer."
    return await turn.aio.ask(f"interrupt~{interrupt.id}", message, value)


async def _pause_if_due(turn: Turn, graph: Graph, config: RunnableConfig) -> bool:
    """For `interrupt_before` and `interrupt_after`. Resuming the graph passes them, so they are asked about first."""
    before, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
    if not before and not after:
        return False
    now, *earlier = [each async for each in graph.aget_state_history(config, limit=2)]
    ran = earlier[0].next if earlier else ()
    due = "*" in (*before, *after) or set(before) & set(now.next) or set(after) & set(ran)
    if not due or not now.next or now.next == ("__start__",):
        return False
    key = f"pause~{now.config['configurable']['checkpoint_id']}"
    await turn.aio.ask(key, f"Reply to go on to {', '.join(now.next)}.", {"next": now.next})
    return True


def _output(state: object) -> Json:
    if isinstance(state, dict) and state.get("structured_response") is not None:
        state = state["structured_response"]
    messages = state.get("messages") if isinstance(state, dict) else None
    if messages and isinstance(messages[-1], BaseMessage):
        return str(messages[-1].text)
    return to_jsonable_python(state, fallback=str)
