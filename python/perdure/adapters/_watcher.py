"""The callback that follows a LangChain or LangGraph run."""

import copy
from collections.abc import Collection
from contextvars import ContextVar
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig, ensure_config

from .. import Attempt, Json
from ._inputs import snake_cased

streaming: ContextVar[Attempt | None] = ContextVar("perdure_streaming", default=None)
watching: ContextVar["Watcher | None"] = ContextVar("perdure_watcher", default=None)


class Watcher(BaseCallbackHandler):
    """Logs streamed text, and names each task of a graph in a way that is the same in a replay."""

    run_inline = True

    def __init__(self, retried: Collection[str] = ()) -> None:
        self.retried = retried
        """The paths of the nodes that retry or fall back by themselves."""
        self.tasks: dict[str, str] = {}

    def on_chain_start(self, *_: Any, metadata: dict[str, Any] | None = None, **__: Any) -> None:
        if metadata and (namespace := metadata.get("langgraph_checkpoint_ns")):
            self.tasks.setdefault(namespace, f"{metadata.get('langgraph_step')}{metadata.get('langgraph_path')}")

    def on_llm_new_token(self, *_: Any, chunk: Any = None, **__: Any) -> None:
        if chunk and (attempt := streaming.get()):
            attempt.text(chunk.text)

    # A model streams when one of its handlers has these two.
    def tap_output_iter(self, _: object, output: Any) -> Any:
        return output

    def tap_output_aiter(self, _: object, output: Any) -> Any:
        return output


def run_config(settings: dict[str, Json], callbacks: list[BaseCallbackHandler]) -> RunnableConfig:
    own = snake_cased({name: value for name, value in settings.get("config", {}).items() if name != "context"})
    return cast(RunnableConfig, copy.deepcopy(own) | {"callbacks": callbacks})


def in_retried_node() -> bool:
    watcher = watching.get()
    namespace = ensure_config().get("metadata", {}).get("langgraph_checkpoint_ns", "")
    names = [part.rpartition(":")[0] for part in namespace.split("|") if ":" in part]
    return watcher is not None and any("/".join(names[: depth + 1]) in watcher.retried for depth in range(len(names)))


def place() -> list[str]:
    """The running task of a graph, after the tasks that it is nested in."""
    watcher = watching.get()
    parts = ensure_config().get("metadata", {}).get("langgraph_checkpoint_ns", "").split("|")
    tasks = watcher.tasks if watcher else {}
    return [tasks.get("|".join(parts[: depth + 1]), part.partition(":")[0]) for depth, part in enumerate(parts)]
