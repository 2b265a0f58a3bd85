"""An ADK tool call, through the tool gate."""

import asyncio
from typing import Any

from google.adk.auth import AuthCredential
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.adk.workflow._errors import NodeInterruptedError

from .. import Attempt, CallError, Effect, Json, Stopped
from .._errors import RaisedError, reworded
from ._adk_arguments import parsed_arguments, schema_of
from ._adk_credentials import unobtainable, wanted
from ._adk_gates import Leg, Method, current_leg, passing
from ._adk_pauses import NODE_CONFIRMATION, request
from ._adk_sessions import REQUEST_CREDENTIAL
from ._adk_trail import Trail
from ._calls import Raised, admitted, without_effect

# These only steer the run, so running one again does no harm.
_STEERING = ("transfer_to_agent", "exit_loop", "set_model_response", "get_user_choice", "adk_request_input")
_NEEDS_CREDENTIAL = "$credential"


def gated_tool(run: Method) -> Method:
    async def gated(self: BaseTool, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        if not (leg := current_leg.get()) or passing.get() is self:
            return await run(self, args=args, tool_context=tool_context)
        ended = asyncio.Event()
        siblings = leg.calls.setdefault((tool_context.branch, tool_context.agent_name), [])
        siblings.append(ended)
        try:
            return await _Passage(leg, self, run, args, tool_context).result()
        except NodeInterruptedError:
            # ADK cancels the other calls of this reply, and makes them again after the pause. One may have acted.
            ended.set()
            await asyncio.gather(*(each.wait() for each in siblings))
            raise
        except asyncio.CancelledError:
            # ADK would report a session that has only parked to the callbacks for a tool's errors.
            if leg.turn._run.stopped:
                raise Stopped from None
            raise
        finally:
            ended.set()
            siblings.remove(ended)

    return gated


class _Passage:
    def __init__(self, leg: Leg, tool: BaseTool, run: Method, args: dict[str, Any], context: ToolContext) -> None:
        self._leg, self._turn = leg, leg.turn
        self._tool, self._run, self._args, self._context = tool, run, args, context
        self._unfinished = False
        """The last run of the tool failed in its result, or stopped to ask."""

    async def result(self) -> Any:
        if answer := self._confirmation():
            if answer["decision"] != "approve":
                return _denied(answer)
            self._args = answer["args"] or self._args
        while True:
            result = await self._through_gate()
            if not isinstance(result, dict) or list(result) != [_NEEDS_CREDENTIAL]:
                return result
            answer = await self._ask_for_credential(result[_NEEDS_CREDENTIAL])
            if answer["decision"] != "approve":
                return _denied(answer)

    def _confirmation(self) -> Json:
        if not self._context.tool_confirmation:
            return None
        answers = self._leg.confirmations
        of_node = answers.get(NODE_CONFIRMATION + self._context.node_path)
        return answers.get(self._context.function_call_id or "", of_node)

    async def _through_gate(self) -> Any:
        name, context = self._tool.name, self._context
        key = self._turn.key(name, [context.agent_name, self._args])
        shown = parsed_arguments(self._tool, self._args)
        sub_agent = self._turn._is_sub_agent(name, isinstance(self._tool, AgentTool))
        trail, raised = Trail(self._leg, name, key, context), Raised()

        async def act(attempt: Attempt) -> Any:
            args = admitted(self._args, shown, attempt.args)
            # A sub-agent runs again in a replay, so it leaves no trail.
            if sub_agent:
                return await self._call(args)
            with raised.noting():
                stored = await self._logged_call(args, trail)
            return without_effect(attempt, stored) if self._unfinished else stored

        effect: Effect | None = "read" if name in _STEERING else None
        try:
            with raised.restoring():
                stored = await self._turn.aio.tool(
                    name,
                    shown,
                    act,
                    key=key,
                    effect=effect,
                    sub_agent=sub_agent,
                    schema=schema_of(self._tool),
                    for_model=True,
                    _confirms=True,
                )
        except Exception as error:
            if _is_refusal(error):
                return {"error": str(error)}
            if not sub_agent:
                await trail.follow(None)
            raise
        return stored if sub_agent else await trail.follow(stored)

    async def _logged_call(self, args: dict[str, Any], trail: Trail) -> Json:
        trail.begin()
        try:
            result = await self._call(args)
        except NodeInterruptedError as pause:
            self._unfinished = True
            return trail.end(None, pause=pause)
        except Exception as error:
            trail.end(None, failed=True)
            if (message := self._leg.credentials.redacted(str(error))) != str(error):
                raise reworded(error, message) from None
            raise
        self._unfinished = bool(self._context.actions.requested_tool_confirmations) or _took_no_effect(result)
        return trail.end(result)

    async def _call(self, args: dict[str, Any]) -> Any:
        """ADK's way to give a tool the credential that it asks for is to run it again."""
        context, supplied = self._context, set()
        token = passing.set(self._tool)
        try:
            while True:
                result = await self._run(self._tool, args=args, tool_context=context)
                config = context.actions.requested_auth_configs.pop(context.function_call_id or "", None)
                if not config:
                    return result
                credential = await self._leg.credentials.load_credential(config, context)
                # A tool that asks again has found the credential stale.
                if not credential or _lacks_token(credential) or config.credential_key in supplied:
                    return {_NEEDS_CREDENTIAL: wanted(config)}
                supplied.add(config.credential_key)
                # Written past the state's delta, which is logged.
                context.session.state[f"temp:{config.credential_key}"] = credential
        finally:
            passing.reset(token)

    async def _ask_for_credential(self, args: Json) -> Json:
        name = self._tool.name
        if not self._leg.credentials.service:
            raise unobtainable(f'The tool "{name}"', "and there is no credential service")
        store = f'Put it in the credential service under "{args["credentialKey"]}", and then approve.'
        key = self._turn.key("credential", [self._context.agent_name, name, self._args])
        return await request(
            self._turn, key, "approval", REQUEST_CREDENTIAL, f'"{name}" needs a credential. {store}', args
        )


def _took_no_effect(result: object) -> bool:
    """ADK's manual has a tool report a failure in either of two forms, and ADK itself uses the first."""
    if not isinstance(result, dict):
        return False
    alone = len(result) == 1 and bool(result.get("error") or result.get(_NEEDS_CREDENTIAL))
    return alone or result.get("status") == "error"


def _lacks_token(credential: AuthCredential) -> bool:
    return credential.oauth2 is not None and not credential.oauth2.access_token


def _is_refusal(error: Exception) -> bool:
    """The model is told of a refusal. A tool's own exception is left to ADK's callbacks."""
    return isinstance(error, CallError) and not isinstance(error, RaisedError)


def _denied(answer: Json) -> dict[str, str]:
    reason = f" Reason: {answer['reason']}" if answer.get("reason") else ""
    return {"error": f"The call was denied by {answer.get('by') or 'a person'}, and did not run.{reason}"}
