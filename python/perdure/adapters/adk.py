"""A Google ADK agent or app.

It starts from its top after a crash or a wait, with finished calls answered from the log.
"""

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from google.adk.agents import BaseAgent
from google.adk.apps import App
from google.adk.artifacts import InMemoryArtifactService
from google.adk.events import Event
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from .. import CallError, Json, Turn
from .._link import encode
from ._adk_gates import gate_all, text_of


def tool_names(agent: object) -> set[str]:
    agent = getattr(agent, "root_agent", agent) if isinstance(agent, App) else agent
    tools = getattr(agent, "tools", [])
    inner = [*getattr(agent, "sub_agents", []), *(tool.agent for tool in tools if hasattr(tool, "agent"))]
    own = {getattr(tool, "name", None) or getattr(tool, "__name__", "") for tool in tools}
    return own.union(*map(tool_names, inner))


def adapt(agent: BaseAgent | App) -> Callable[[Turn], Awaitable[Json]]:
    gate_all()
    app = agent if isinstance(agent, App) else App(name="perdure", root_agent=agent)

    async def run(turn: Turn) -> Json:
        sessions = InMemorySessionService()
        session = await sessions.create_session(app_name=app.name, user_id=turn.tenant, session_id=turn.session_id)
        recorded = [
            (n, Event.model_validate_json(json.dumps(each["adk"]))) for n, each in turn.records if "adk" in each
        ]
        for event in _closed([event for number, event in recorded if number < turn.number]):
            await sessions.append_event(session, event)

        # Agents may run at once, so only each one's own events keep their order in a replay.
        logged = Counter(event.author for number, event in recorded if number == turn.number)

        def log(event: Event) -> None:
            logged[event.author] -= 1
            if logged[event.author] < 0:
                turn.record({"adk": event.model_dump(mode="json", exclude_none=True)})

        text = turn.input if isinstance(turn.input, str) else encode(turn.input)
        message = types.Content(role="user", parts=[types.Part(text=text)])
        log(Event(author="user", content=message))
        runner = Runner(app=app, session_service=sessions, artifact_service=InMemoryArtifactService())
        output, failure = "", None
        async with aclosing(
            runner.run_async(user_id=turn.tenant, session_id=session.id, new_message=message)
        ) as events:
            async for event in events:
                if not event.partial:
                    log(event)
                    output = text_of(event) or output
                    failure = event if event.error_code and not event.content else None
        if failure:
            raise CallError("python_error", f"{failure.error_code}: {failure.error_message}")
        return output

    return run


def _closed(events: list[Event]) -> list[Event]:
    """A cancel or a fork may have left calls open, and providers refuse those."""
    answered = {response.id for event in events for response in event.get_function_responses()}
    closed: list[Event] = []
    for event in events:
        closed.append(event)
        note = {"error": "The call was interrupted, and may or may not have run."}
        if parts := [
            types.Part(function_response=types.FunctionResponse(id=call.id, name=call.name, response=note))
            for call in event.get_function_calls()
            if call.id not in answered
        ]:
            closed.append(
                Event(author=event.author, branch=event.branch, content=types.Content(role="user", parts=parts))
            )
    return closed
