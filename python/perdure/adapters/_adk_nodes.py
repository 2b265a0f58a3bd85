"""A workflow's function nodes. One that has finished does not run again, and one that was cut is in doubt."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import uuid4

from google.adk.agents.context import Context
from google.adk.events import Event, RequestInput
from google.adk.workflow import FunctionNode
from google.adk.workflow.utils._workflow_hitl_utils import create_request_input_event

from .. import Json
from .._run import inside
from ._adk_gates import Leg, Method, current_leg
from ._adk_sessions import dump, load
from ._calls import as_json

_DELTAS = ("state_delta", "artifact_delta")
current_node: ContextVar[str] = ContextVar("perdure_node", default="")


def gated_node(run: Method) -> Method:
    async def gated(self: FunctionNode, *, ctx: Context, node_input: Any) -> AsyncIterator[Any]:
        leg, items = current_leg.get(), run(self, ctx=ctx, node_input=node_input)
        # ADK itself runs such a node again after a pause, and only such a node may run others.
        if leg and not self.rerun_on_resume and not leg.journal.predates_legs:
            items = _NodeRun(leg, self.name, ctx, node_input).events(items)
        async with aclosing(items):
            async for item in items:
                yield item

    return gated


class _NodeRun:
    def __init__(self, leg: Leg, name: str, context: Context, given: object) -> None:
        self._leg, self._name, self._context = leg, name, context
        # Without the count, so that every attempt at a node that ADK retries has the same key.
        self._key = leg.turn.key(name, [context.node_path, as_json(given)]).rpartition(".")[0]
        self._events: list[Json] = []
        self._storable = True

    async def events(self, items: Any) -> AsyncIterator[Event]:
        journal, run = self._leg.journal, self._leg.turn._run
        finished = [each["adk_node"] for each in journal.of_leg("adk_node") if each["key"] == self._key]
        if finished:
            for event in await self._redo(finished[-1]):
                yield event
            return
        request = {"verb": "enter", "node": self._key, "name": self._name, "repeatable": False}
        if settled := await run.acall(str(uuid4()), request):
            yield Event(output=settled["update"])
            return
        recorded = False
        try:
            with self._inside():
                async with aclosing(items):
                    async for item in items:
                        event = create_request_input_event(item) if isinstance(item, RequestInput) else item
                        self._note(event)
                        yield event
            recorded = self._record()
        finally:
            # The worker lets a node that has raised run again, which one without a record must also do.
            run.link.send("leave", run=run.number, node=self._key, raised=not recorded)

    @contextmanager
    def _inside(self) -> Iterator[None]:
        token = current_node.set(self._key)
        try:
            with inside(self._key):
                yield
        finally:
            current_node.reset(token)

    def _note(self, event: Event) -> None:
        """ADK is about to add the changes that the node has made through its context."""
        self._context.state.has_delta()  # This adds the changes that were made in place, such as to a list.
        pending = self._context.actions
        deltas = {name: getattr(event.actions, name) | getattr(pending, name) for name in _DELTAS}
        whole = event.model_copy(update={"actions": event.actions.model_copy(update=deltas)})
        self._check([event.output, self._leg.credentials.loggable(whole.actions).state_delta])
        if not event.partial:
            self._events.append(dump(whole, self._leg.credentials))

    def _check(self, value: object) -> None:
        """The next node may need an object itself, and not its JSON."""
        try:
            self._storable &= bool(as_json(value) == value)
        except ValueError:
            self._storable = False

    def _record(self) -> bool:
        context = self._context
        context.state.has_delta()
        if context.actions.state_delta or context.actions.artifact_delta:
            self._note(Event())
        given = any("output" in each for each in self._events)
        rest = {"output": None if given else context.output, "route": context.route}
        self._check(rest)
        if self._storable:
            record = {"events": self._events, **self._leg.credentials.redacted(rest)}
            self._leg.journal.add({"adk_node": record, "key": self._key})
        return self._storable

    async def _redo(self, record: Json) -> list[Event]:
        if self._leg.artifacts:
            await self._leg.artifacts.redo_inside(self._key)
        for name in ("output", "route"):
            if record[name] is not None:
                setattr(self._context, name, record[name])
        return [load(each | {"timestamp": None}) for each in record["events"]]
