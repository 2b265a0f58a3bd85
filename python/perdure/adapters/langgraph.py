"""Any compiled LangGraph graph, LangChain's `create_agent` included.

A finished node never runs again. One that waited starts from its top, with its finished calls answered from the log.
One that was cut is in doubt, unless it is repeatable.
"""

from collections.abc import Awaitable, Callable
from typing import Any, cast

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel, LastValue
from langgraph.store.memory import InMemoryStore
from langgraph.types import Overwrite
from pydantic_core import to_jsonable_python

from .. import CallError, Json, Turn
from .._errors import explain
from ._calls import warn_once
from ._carried import Carried, carrying, new_context, with_counters
from ._chat_models import gate_models
from ._checkpoints import LogSaver
from ._inputs import parts_of
from ._messages import closing, message_of, without_unsent_files
from ._nodes import Graph, NodeWatch, repeatable_paths, retried_paths
from ._pauses import Interrupts, is_misfit, pause_if_due
from ._tools import gate_tools, tool_names
from ._watcher import Watcher, run_config, watching

__all__ = ["adapt", "tool_names"]

_FORGETFUL_STORE = (
    "this graph's InMemoryStore is lost when its worker stops, and finished nodes and tools do not run again"
    " to refill it. Use a store in a database."
)


def adapt(graph: Graph, settings: dict[str, Json]) -> Callable[[Turn], Awaitable[Json]]:
    gate_models()
    gate_tools()
    repeatable, retried = repeatable_paths(graph), retried_paths(graph)
    channels = with_counters(graph.channels)
    context = settings.get("config", {}).get("context")
    new_context(graph.context_schema, context)  # One that does not fit is refused before any turn.
    if type(graph.store) is InMemoryStore:
        warn_once(_FORGETFUL_STORE)

    async def run(turn: Turn) -> Json:
        carried, watcher = Carried(turn, new_context(graph.context_schema, context)), Watcher(retried)
        carrying.set(carried)
        watching.set(watcher)
        saver = LogSaver(turn)
        config = run_config(settings, [watcher, NodeWatch(turn, repeatable, carried)])
        config["configurable"] = config.get("configurable", {}) | {"thread_id": turn.session_id}
        try:
            return await _run(turn, graph.copy({"checkpointer": saver, "channels": channels}), config, saver, carried)
        except (AttributeError, TypeError) as error:
            if context is not None or not graph.context_schema or "NoneType" not in str(error):
                raise
            advice = "The graph was given no context. Pass one to fromPython, as in { config: { context: { … } } }."
            raise CallError("python_error", f"{explain(error)}\n{advice}") from error

    return run


async def _run(turn: Turn, graph: Graph, config: RunnableConfig, saver: LogSaver, carried: Carried) -> Json:
    given: Any = None if saver.begun else await _input(turn, graph, config)
    if saver.begun:
        await pause_if_due(turn, graph, config, saver, stopped=False)
    questions = Interrupts(turn)
    while True:
        try:
            state = await graph.ainvoke(given, config, context=carried.context, durability="sync")
        except Exception as error:
            if not is_misfit(error):
                raise
            state = {"__interrupt__": questions.reopen((await graph.aget_state(config)).interrupts, error)}
        if interrupts := state.get("__interrupt__") if isinstance(state, dict) else None:
            given = await questions.resumption(interrupts)
        elif await pause_if_due(turn, graph, config, saver, stopped=True):
            given = None
        else:
            return _output(state)
        # LangGraph itself drops untracked values at its own pauses.
        carried.save_counters({})
        turn.rewind()


async def _input(turn: Turn, graph: Graph, config: RunnableConfig) -> object:
    given = turn.input
    if "messages" not in graph.channels:
        return given
    if parts := parts_of(turn):
        given = {"messages": [message_of(parts)]}
    elif isinstance(given, str):
        given = {"messages": [HumanMessage(given)]}
    elif isinstance(given, list):
        given = {"messages": given}
    _check_input(graph, given)
    if not isinstance(given, dict) or not isinstance(given.get("messages"), list):
        return given
    if not turn.history or isinstance(graph.channels["messages"], LastValue):
        return given

    # A new input drops the writes of a step that did not finish. Asked for by its id, a checkpoint is without them.
    latest = await graph.aget_state(config)
    earlier = (await graph.aget_state(latest.config)).values.get("messages", [])
    added = [*closing(earlier, latest.values.get("messages", [])), *given["messages"]]
    mended = without_unsent_files(earlier) if turn.history[-1]["status"] == "failed" else earlier
    if mended == earlier:
        return given | {"messages": added}
    # Overwriting passes the reducer by, which is what turns a dict or a tuple into a message.
    channel = cast(BaseChannel[Any, Any, Any], graph.channels["messages"]).from_checkpoint(mended)
    channel.update([added])
    return given | {"messages": Overwrite(channel.get())}


def _check_input(graph: Graph, given: object) -> None:
    """LangGraph ignores the fields that it does not know, so a model could be called with none of the input."""
    builder = getattr(graph, "builder", None)
    known = builder.schemas[builder.input_schema] if builder else graph.channels
    if isinstance(given, dict) and given and not given.keys() & known.keys():
        ignored = f"The graph would ignore all of this input ({', '.join(given)})."
        raise CallError("invalid_input", f"{ignored} It takes an object with some of: {', '.join(known)}.")


def _output(state: object) -> Json:
    if isinstance(state, dict) and state.get("structured_response") is not None:
        state = state["structured_response"]
    messages = state.get("messages") if isinstance(state, dict) else None
    if messages and isinstance(messages[-1], BaseMessage):
        return str(messages[-1].text)
    return to_jsonable_python(state, fallback=str)
