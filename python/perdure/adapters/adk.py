"""A Google ADK agent, workflow, app or runner.

A turn is one call of ADK's runner, and one more after each of ADK's own pauses. The leg that was under way starts from
its top after a crash or a wait at a gate, with finished calls answered from the log.
"""

import base64
from collections.abc import Awaitable, Callable
from contextlib import aclosing, nullcontext
from typing import Any

from google.adk.agents import RunConfig
from google.adk.apps import App
from google.adk.artifacts import InMemoryArtifactService
from google.adk.auth.credential_service.session_state_credential_service import SessionStateCredentialService
from google.adk.events import Event
from google.adk.models.base_llm import BaseLlm
from google.adk.runners import Runner
from google.adk.tools.base_tool import BaseTool
from google.adk.workflow import FunctionNode
from google.genai import types
from pydantic import ValidationError

from .. import CallError, Json, Turn
from .._errors import failure_of
from .._link import encode
from .._run import inside
from ._adk_artifacts import LoggedArtifacts
from ._adk_credentials import Credentials
from ._adk_gates import Leg, current_leg, wrap_family
from ._adk_journal import Journal
from ._adk_models import Branches, gated_model, text_of
from ._adk_nodes import current_node, gated_node
from ._adk_pauses import Resumption, open_calls, resumption, unwrapped
from ._adk_sessions import LoggedSessions, paused_events
from ._adk_tools import gated_tool
from ._calls import as_json
from ._inputs import is_url, parts_of, snake_cased


def tool_names(agent: object) -> set[str]:
    agent = agent.app if isinstance(agent, Runner) else agent
    agent = agent.root_agent if isinstance(agent, App) else agent
    return set(_tools_of(agent))


def _tools_of(agent: Any) -> dict[str, Any]:
    """By name. A toolset's are not known until it is connected to."""
    nodes = getattr(getattr(agent, "graph", None), "nodes", [])
    tools = [*getattr(agent, "tools", []), *(node.tool for node in nodes if hasattr(node, "tool"))]
    inner = [*getattr(agent, "sub_agents", []), *nodes, *(tool.agent for tool in tools if hasattr(tool, "agent"))]
    own = {getattr(tool, "name", None) or getattr(tool, "__name__", ""): tool for tool in tools}
    return {name: tool for each in inner for name, tool in _tools_of(each).items()} | own


def adapt(agent: Any, settings: dict[str, Json]) -> Callable[[Turn], Awaitable[Json]]:
    wrap_family(BaseLlm, "generate_content_async", gated_model)
    wrap_family(BaseTool, "run_async", gated_tool)
    wrap_family(FunctionNode, "_run_impl", gated_node)
    return _Adapted(agent, settings).run


class _Adapted:
    def __init__(self, agent: Any, settings: dict[str, Json]) -> None:
        runner = agent if isinstance(agent, Runner) else None
        app = runner.app if runner else agent if isinstance(agent, App) else App(name="perdure", root_agent=agent)
        self._app = app.model_copy(update={"plugins": [Branches(), *app.plugins]})
        self._name = runner.app_name if runner else app.name
        self._artifacts = runner.artifact_service if runner else None
        self._memory = runner.memory_service if runner else None
        self._credentials = runner.credential_service if runner else None
        if isinstance(self._credentials, SessionStateCredentialService):
            why = "SessionStateCredentialService keeps credentials in the state, which is logged."
            raise CallError("invalid_config", f"{why} Use a service of your own.")
        self._state = settings.get("state")
        try:
            self._run_config = RunConfig(**snake_cased(settings.get("runConfig", {})))
        except ValidationError as error:
            raise CallError("invalid_config", f'"runConfig" does not fit: {error}') from None

    async def run(self, turn: Turn) -> Json:
        journal, credentials = Journal(turn), Credentials(self._credentials)
        turn._run.node = current_node.get
        given = Resumption(_parts(turn))
        output: Json = ""
        while given.parts:
            events = paused_events(journal) or await self._run_leg(journal, credentials, given)
            output = _output(events, output)
            with inside(f"leg{journal.leg}"):
                given = await resumption(turn, events, _tools_of(self._app.root_agent))
            journal.leg += 1
        return credentials.redacted(output)

    async def _run_leg(self, journal: Journal, credentials: Credentials, given: Resumption) -> list[Event]:
        turn = journal.turn
        sessions = LoggedSessions(journal, credentials)
        await sessions.restore(self._name, self._state)
        artifacts = None
        if self._artifacts is None or type(self._artifacts) is InMemoryArtifactService:
            artifacts = LoggedArtifacts()
            await artifacts.restore(journal)
        current_leg.set(Leg(turn, journal, credentials, artifacts, given.confirmations))
        runner = Runner(
            app=self._app,
            app_name=self._name,
            session_service=sessions,
            artifact_service=artifacts or self._artifacts,
            memory_service=self._memory,
            credential_service=credentials if credentials.service else None,
        )
        run = runner.run_async(
            user_id=turn.tenant,
            session_id=turn.session_id,
            new_message=types.Content(role="user", parts=given.parts),
            run_config=self._run_config.model_copy(deep=True),
        )
        try:
            # A later leg starts without the calls of those before it, so its keys are counted apart.
            with inside(f"leg{journal.leg}") if journal.leg else nullcontext():
                await _finish(run)
        except Exception as error:
            sessions.end(paused=False, overflowed=failure_of(error)["code"] == "context")
            raise
        sessions.end(paused=bool(open_calls(sessions.events)))
        return paused_events(journal) or sessions.events


async def _finish(run: Any) -> None:
    failure = None
    async with aclosing(run) as events:
        async for event in events:
            # ADK reports a model's refusal as one more event, and may add others that only keep its books.
            if not (event.partial or event.actions.end_of_agent or event.actions.agent_state is not None):
                failure = event if event.error_code and not event.content else None
    if failure:
        raise CallError("python_error", f"{failure.error_code}: {failure.error_message}")


def _parts(turn: Turn) -> list[types.Part]:
    text = turn.input if isinstance(turn.input, str) else encode(turn.input)
    return [_part(each) for each in parts_of(turn) or [{"type": "text", "text": text}]]


def _part(part: Json) -> types.Part:
    if part["type"] == "text":
        return types.Part(text=part["text"])
    if is_url(part):
        return types.Part(file_data=types.FileData(file_uri=part["data"], mime_type=part["mediaType"]))
    # Padding may be missing, and more than is needed does no harm.
    data = base64.urlsafe_b64decode(part["data"] + "==")
    return types.Part(inline_data=types.Blob(data=data, mime_type=part["mediaType"]))


def _output(events: list[Event], output: Json) -> Json:
    """The last of a node's output, a result that no model is to summarise, and a message's text."""
    for event in events:
        if event.author == "user":
            continue
        results = [unwrapped(each.response or {}) for each in event.get_function_responses()]
        # A tool that ends a loop also skips the summary, and leaves the loop's last text as the output.
        is_final = event.actions.skip_summarization and not event.actions.escalate
        if event.output is not None:
            output = as_json(event.output)
        elif text := text_of(event):
            output = text
        elif is_final and results and results[-1] is not None and not event.actions.requested_tool_confirmations:
            output = as_json(results[-1])
    return output
