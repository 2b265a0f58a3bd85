"""Tells the worker when each node of a graph starts and ends, so that it can put one that was cut in doubt."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.runnables import ensure_config
from langgraph.errors import ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command

from .. import Turn
from ._carried import Carried
from ._handlers import has_handling_middleware

Graph = Pregel[Any, Any, Any, Any]


def repeatable_paths(graph: Graph, prefix: str = "") -> set[str]:
    """The nodes that have no code of the user's own."""
    paths = set()
    for name, node in graph.nodes.items():
        maker = getattr(getattr(node.bound, "func", None), "__module__", None) or ""
        if isinstance(node.bound, ToolNode | Pregel) or maker.startswith(("langchain.agents", "langgraph.prebuilt")):
            paths.add(prefix + name)
        for subgraph in node.subgraphs:
            if isinstance(subgraph, Pregel):
                paths |= repeatable_paths(subgraph, f"{prefix}{name}/")
    return paths


def retried_paths(graph: Graph, prefix: str = "") -> set[str]:
    """The nodes that retry or fall back by themselves."""
    paths = {
        prefix + name
        for name, node in graph.nodes.items()
        if node.retry_policy or graph.retry_policy or has_handling_middleware(node.bound)
    }
    for name, subgraph in graph.get_subgraphs():
        if isinstance(subgraph, Pregel):
            paths |= retried_paths(subgraph, f"{prefix}{name}/")
    return paths


class NodeWatch(AsyncCallbackHandler):
    raise_error = True
    run_inline = True

    def __init__(self, turn: Turn, repeatable: set[str], carried: Carried) -> None:
        self._carried = carried
        self._run = turn._run
        self._run.node = lambda: ensure_config().get("metadata", {}).get("langgraph_checkpoint_ns", "")
        self._repeatable = repeatable
        self._running: dict[UUID, str] = {}

    async def on_chain_start(self, *_: Any, run_id: UUID, **about: Any) -> None:
        node = (about.get("metadata") or {}).get("langgraph_checkpoint_ns")
        if not node or not any(tag.startswith("graph:step:") for tag in about.get("tags") or []):
            return
        path = [part.rpartition(":")[0] for part in node.split("|") if ":" in part]
        if path[-1] == "__start__":
            return
        request = {"verb": "enter", "node": node, "name": path[-1], "repeatable": "/".join(path) in self._repeatable}
        if settled := await self._run.acall(str(run_id), request):
            # Raised inside a node, a command that is addressed to it stands for what the node returned.
            address = "|".join(part for part in node.split("|") if not part.isdigit())
            raise ParentCommand(Command(graph=address, update=settled["update"]))
        self._running[run_id] = node

    async def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        if run_id in self._running:
            self._carried.save_context()
        self._leave(run_id, raised=False)

    async def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._leave(run_id, raised=isinstance(error, Exception))

    def _leave(self, run_id: UUID, *, raised: bool) -> None:
        if node := self._running.pop(run_id, None):
            self._run.link.send("leave", run=self._run.number, node=node, raised=raised)
