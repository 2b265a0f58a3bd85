"""A graph's interrupts and breakpoints, as requests."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph import errors
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt
from pydantic_core import to_jsonable_python

from .. import Json, Turn
from ._checkpoints import LogSaver
from ._nodes import Graph


def is_misfit(error: BaseException) -> bool:
    """Whether an answer did not fit the `response_schema` of its interrupt, which then stays open."""
    return hasattr(errors, "is_invalid_resume") and errors.is_invalid_resume(error)


class Interrupts:
    """A replay gives the graph the answers that did not fit once more, and so comes to the same keys."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._misfits: dict[str, list[str]] = {}

    async def resumption(self, interrupts: Sequence[Interrupt]) -> Command[Any]:
        answers = await asyncio.gather(*map(self._ask, interrupts))
        return Command(resume={each.id: answer for each, answer in zip(interrupts, answers, strict=True)})

    def reopen(self, interrupts: Sequence[Interrupt], error: Exception) -> Sequence[Interrupt]:
        checked = [each for each in interrupts if each.response_schema]
        if not checked:
            raise error
        for each in checked:
            self._misfits.setdefault(each.id, []).append(str(error))
        return interrupts

    async def _ask(self, interrupt: Interrupt) -> Json:
        value = to_jsonable_python(interrupt.value, fallback=str)
        key, message = f"interrupt~{interrupt.id}", value if isinstance(value, str) else "The graph needs an answer."
        if misfits := self._misfits.get(interrupt.id):
            key, message = f"{key}.{len(misfits) + 1}", f"{message} The last answer did not fit: {misfits[-1]}"
        return await self._turn.aio.ask(key, message, value)


async def pause_if_due(turn: Turn, graph: Graph, config: RunnableConfig, saver: LogSaver, *, stopped: bool) -> bool:
    """For `interrupt_before` and `interrupt_after`. Resuming the graph passes them, so they are asked about first.

    `stopped` means that the graph has just returned. It may have done so for a subgraph's breakpoint.
    """
    if not stopped and not saver.latest_space and not _breakpoints(graph):
        return False
    now = await graph.aget_state(config)
    if not now.next or now.next == ("__start__",):
        return False
    key = f"pause~{saver.latest}"
    asked = (turn.number, {"langgraph_pause": key}) in turn.records
    upcoming = await _due(graph, config, saver.latest_space)
    if not (stopped or asked or upcoming):
        return False
    if not asked:
        turn.record({"langgraph_pause": key})
    upcoming = upcoming or now.next
    await turn.aio.ask(key, f"Reply to go on to {', '.join(upcoming)}.", {"next": upcoming})
    return True


def _breakpoints(graph: Graph) -> set[str]:
    return {*graph.interrupt_before_nodes, *graph.interrupt_after_nodes}


async def _due(root: Graph, config: RunnableConfig, space: str) -> tuple[str, ...]:
    """The next nodes of the graph or subgraph with this namespace, if it is at a breakpoint."""
    path = "|".join(part.partition(":")[0] for part in space.split("|") if not part.isdigit())
    graph = dict(root.get_subgraphs(recurse=True)).get(path) if space else root
    if not isinstance(graph, Pregel) or not _breakpoints(graph):
        return ()
    at: RunnableConfig = {"configurable": config["configurable"] | {"checkpoint_ns": space}}
    now, *earlier = [each async for each in root.aget_state_history(at, limit=2)]
    ran = earlier[0].next if earlier else ()
    due = set(graph.interrupt_before_nodes) & set(now.next) or set(graph.interrupt_after_nodes) & set(ran)
    return now.next if (due or "*" in _breakpoints(graph)) and now.next != ("__start__",) else ()
