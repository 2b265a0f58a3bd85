"""Where ADK ends its run to wait for the client, a request opens, and its answer begins the next leg."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import jsonschema  # type: ignore[import-untyped]
from google.adk.events import Event
from google.genai import types

from .. import Json, Turn
from ._adk_arguments import schema_of
from ._adk_models import text_of

_REQUEST_INPUT = "adk_request_input"
_REQUEST_CONFIRMATION = "adk_request_confirmation"
NODE_CONFIRMATION = "wf_tool_confirmation:"
# The hint that ADK gives by itself tells a client how to use its protocol.
_STOCK_HINT = "Please approve or reject the tool call"


@dataclass
class Resumption:
    parts: list[types.Part] = field(default_factory=list)
    confirmations: dict[str, Json] = field(default_factory=dict)


async def request(turn: Turn, key: str, kind: str, tool: str, message: str, args: Json, schema: Json = None) -> Json:
    """Gives the whole answer, with its decision."""
    asked = {"verb": "request", "kind": kind, "tool": tool, "message": message, "args": args, "schema": schema}
    return await turn._run.acall(key, asked)


def open_calls(events: list[Event]) -> list[types.FunctionCall]:
    """A long-running call that failed or was refused has started nothing, and one to be confirmed has yet to run."""
    results = _results(events)
    unconfirmed = {each for event in events for each in event.actions.requested_tool_confirmations}
    calls = {
        call.id: call
        for event in events
        for call in event.get_function_calls()
        if call.id in (event.long_running_tool_ids or ()) and call.id not in unconfirmed
    }
    return [call for call in calls.values() if "error" not in results.get(call.id, {})]


def _results(events: list[Event]) -> dict[str | None, Json]:
    made = [event for event in events if event.author != "user"]
    return {each.id: each.response or {} for event in made for each in event.get_function_responses()}


async def resumption(turn: Turn, events: list[Event], tools: dict[str, Any]) -> Resumption:
    resumed = Resumption()

    async def respond(call: types.FunctionCall) -> Json:
        key = turn.key("pause", call.id)
        if call.name == _REQUEST_CONFIRMATION or (call.id or "").startswith(NODE_CONFIRMATION):
            return await _confirm(turn, key, call, resumed.confirmations, tools)
        if call.name == _REQUEST_INPUT:
            return await _ask_for_input(turn, key, call)
        return await _ask_for_result(turn, key, call, events)

    calls = open_calls(events)
    for call, response in zip(calls, await asyncio.gather(*map(respond, calls)), strict=True):
        if response is not None:
            answered = types.FunctionResponse(id=call.id, name=call.name, response=response)
            resumed.parts.append(types.Part(function_response=answered))
    return resumed


async def _confirm(
    turn: Turn, key: str, call: types.FunctionCall, confirmations: dict[str, Json], tools: dict[str, Any]
) -> Json:
    asked = call.args or {}
    if call.name == _REQUEST_CONFIRMATION:
        original, details = asked["originalFunctionCall"], asked["toolConfirmation"]
        about, tool, args = original["id"], original["name"], original.get("args", {})
        hint, payload = details.get("hint"), details.get("payload")
    else:
        details = asked["payload"]
        about, tool, args = call.id, details["tool_name"], details["args"]
        hint, payload = asked.get("message"), details.get("confirmation_payload")

    message = hint if hint and not hint.startswith(_STOCK_HINT) else f'"{tool}" needs approval.'
    answer = await request(
        turn, key, "approval", tool, message, args | _present({"$payload": payload}), schema_of(tools.get(tool))
    )
    edits = answer.get("args", {})
    if not isinstance(edits, dict):
        answer, edits = answer | {"decision": "deny", "reason": "The edited arguments are not an object."}, {}
    payload = edits.pop("$payload", payload)
    confirmations[about] = answer | {"args": edits}
    return (
        {"confirmed": True, **_present({"payload": payload})}
        if answer["decision"] == "approve"
        else {"confirmed": False}
    )


async def _ask_for_input(turn: Turn, key: str, call: types.FunctionCall) -> Json:
    asked = call.args or {}
    args = _present({name: asked.get(name) for name in ("message", "payload", "response_schema")})
    question = args.get("message") or "The agent needs an answer."
    message = question
    while True:
        value = (await request(turn, key, "question", _REQUEST_INPUT, message, args)).get("value")
        # ADK fails a workflow whose node gets a reply that does not fit. A model takes any.
        problem = _misfit(value, args.get("response_schema")) if "interruptId" in asked else None
        if not problem:
            return _as_response(value)
        key, message = turn.key("pause", call.id), f"The last reply does not fit: {problem}. {question}"


def _misfit(value: Json, schema: Json) -> str | None:
    error = jsonschema.exceptions.best_match(jsonschema.Draft202012Validator(schema or {}).iter_errors(value))
    return str(error.message) if error else None


async def _ask_for_result(turn: Turn, key: str, call: types.FunctionCall, events: list[Event]) -> Json:
    args, so_far = dict(call.args or {}), _results(events).get(call.id)
    message = f'"{call.name}" is waiting for its result.'
    if call.name == "get_user_choice":
        args["choices"] = args.get("options", [])
        message = f"Choose one of: {', '.join(map(str, args['choices']))}."
    elif so_far is not None:
        args["$result"] = unwrapped(so_far)
        message = text_of(events[-1]) or message
    value = (await request(turn, key, "question", call.name or "", message, args)).get("value")
    return None if value is None and so_far is not None else _as_response(value)


def _as_response(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {"result": value}


def unwrapped(response: dict[str, Json]) -> Json:
    """What a tool returned. ADK wraps any value that is not a dict."""
    return response["result"] if list(response) == ["result"] else response


def _present(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value is not None}
