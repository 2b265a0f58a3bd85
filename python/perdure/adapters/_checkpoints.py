"""A LangGraph checkpointer that keeps its contents in the session's log."""

import threading
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.memory import InMemorySaver

from .. import Json, Turn
from ._values import from_json, to_json


class LogSaver(InMemorySaver):
    """Records each change to the saver in memory, and starts by making the recorded ones again."""

    def __init__(self, turn: Turn) -> None:
        super().__init__()
        self._turn = turn
        self._lock = threading.Lock()
        # A list is stored as what it adds to its last version, or a conversation's log would grow with its square.
        self._lists: dict[tuple[str, str], list[Json]] = {}
        self.begun = False
        """This turn's input is in a checkpoint."""
        self.latest, self.latest_space = "", ""
        """The id and the namespace of the last checkpoint, which may be a subgraph's."""
        for number, record in turn.records:
            if isinstance(record, dict) and "langgraph" in record:
                self._restore(record)
                self.begun |= number == turn.number and record["langgraph"] == "checkpoint"

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        space = config["configurable"]["checkpoint_ns"]
        values = checkpoint["channel_values"]
        with self._lock:
            changed = {name: self._shrink(space, name, values[name]) for name in new_versions if name in values}
            rest = self._dump([{**checkpoint, "channel_values": {}}, metadata, new_versions])
            self._record("checkpoint", config, values=changed, rest=rest)
            self.latest, self.latest_space = checkpoint["id"], space
            return super().put(config, checkpoint, metadata, new_versions)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        with self._lock:
            self._record(
                "writes", config, writes=[[name, self._dump(each)] for name, each in writes], task=[task_id, task_path]
            )
            super().put_writes(config, writes, task_id, task_path)

    def _record(self, kind: str, config: RunnableConfig, **fields: Json) -> None:
        at = config["configurable"]
        self._turn.record({"langgraph": kind, "ns": at["checkpoint_ns"], "after": at.get("checkpoint_id"), **fields})

    def _restore(self, record: Json) -> None:
        space = record["ns"]
        config: RunnableConfig = {
            "configurable": {
                "thread_id": self._turn.session_id,
                "checkpoint_ns": space,
                "checkpoint_id": record["after"],
            }
        }
        if record["langgraph"] == "writes":
            super().put_writes(config, [(name, self._load(each)) for name, each in record["writes"]], *record["task"])
            return
        checkpoint, metadata, versions = self._load(record["rest"])
        self.latest, self.latest_space = checkpoint["id"], space
        values = {name: self._grow(space, name, change) for name, change in record["values"].items()}
        super().put(config, checkpoint | {"channel_values": values}, metadata, versions)

    def _shrink(self, space: str, name: str, value: object) -> Json:
        if type(value) is not list:
            return {"value": self._dump(value)}
        items, last = [self._dump(each) for each in value], self._lists.get((space, name), [])
        kept = next(
            (i for i, (new, old) in enumerate(zip(items, last, strict=False)) if new != old), min(len(items), len(last))
        )
        self._lists[space, name] = items
        return {"kept": kept, "added": items[kept:]}

    def _grow(self, space: str, name: str, change: Json) -> object:
        if "value" in change:
            return self._load(change["value"])
        items = self._lists[space, name] = self._lists.get((space, name), [])[: change["kept"]] + change["added"]
        return [self._load(each) for each in items]

    def _dump(self, value: object) -> Json:
        return to_json(self.serde.dumps_typed(value))

    def _load(self, value: Json) -> Any:
        return self.serde.loads_typed(from_json(value))
