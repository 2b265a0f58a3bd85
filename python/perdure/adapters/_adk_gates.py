"""Sends every ADK model and tool of this process through the gates.

A plugin that answered in their place would skip the agent's own callbacks, so the classes themselves are wrapped.
"""

import json
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any, TypeAlias
from uuid import uuid4

from google.adk.events import EventActions
from google.adk.models.base_llm import BaseLlm
from google.adk.models.google_llm import Gemini
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from pydantic_core import to_jsonable_python

from .. import Attempt, CallError, Effect, Json, ModelCall, Reply
from .._errors import RaisedError
from .._turn import running

Method: TypeAlias = Callable[..., Any]

_WITH_ACTIONS = "$adk"
# A method that calls its base class's, or a model that wraps another, passes the gate once.
_admitted: ContextVar[object] = ContextVar("perdure_admitted", default=None)


def gate_all() -> None:
    _wrap_family(BaseLlm, "generate_content_async", _gated_model)
    _wrap_family(BaseTool, "run_async", _gated_tool)


def _wrap_family(base: type, name: str, wrap: Callable[[Method], Method]) -> None:
    """ADK imports its models and tools lazily, so classes that are defined later are wrapped too."""

    def wrap_class(kind: type[object], /, **_: object) -> None:
        method = getattr(kind, name)
        if method.__module__ != __name__:
            setattr(kind, name, wrap(method))
        for each in kind.__subclasses__():
            wrap_class(each)

    wrap_class(base)
    base.__init_subclass__ = classmethod(wrap_class)  # type: ignore[assignment, method-assign]


def _gated_model(generate: Method) -> Method:
    async def gated(self: BaseLlm, llm_request: LlmRequest, stream: bool = False) -> AsyncIterator[LlmResponse]:
        if not (turn := running.get()) or isinstance(_admitted.get(), BaseLlm):
            async for response in generate(self, llm_request, stream):
                yield response
            return

        async def act(attempt: Attempt) -> Reply:
            _admitted.set(self)
            llm_request.config.max_output_tokens = attempt.max_output_tokens
            whole: list[LlmResponse] = []
            # ADK makes a whole reply of a Gemini stream that was cut short. Other models may never give a reason.
            finished = not isinstance(self, Gemini)
            async for response in generate(self, llm_request, True):
                finished |= bool(response.finish_reason or response.error_code)
                if response.partial:
                    attempt.text(text_of(response))
                else:
                    whole.append(response)
            if not whole or not finished:
                raise ConnectionError("The stream ended before the reply did")
            return _reply(whole)

        call = _model_call(self, llm_request)
        for stored in await turn.aio.model(turn.key("model", call.agent), call, act):
            yield LlmResponse.model_validate_json(json.dumps(stored))

    return gated


def _model_call(model: BaseLlm, request: LlmRequest) -> ModelCall:
    name, config = request.model or model.model, request.config
    own_tools = [tool for tool in config.tools or [] if not getattr(tool, "function_declarations", None)]
    unseen = {
        "a tool that the provider runs": own_tools,
        "candidate_count": (config.candidate_count or 1) > 1,
        "cached_content": config.cached_content,
        "previous_interaction_id": request.previous_interaction_id,
    }
    sent = [request.contents, config.system_instruction, config.tools, config.response_schema]
    return ModelCall(
        model=name if "/" in name else f"{'anthropic' if name.startswith('claude') else 'google'}/{name}",
        input=to_jsonable_python(sent, exclude_none=True, bytes_mode="base64", fallback=str),
        max_output_tokens=config.max_output_tokens,
        unbounded=next((setting for setting, is_set in unseen.items() if is_set), None),
        agent=(config.labels or {}).get("adk_agent_name"),
    )


def text_of(response: LlmResponse) -> str:
    parts = response.content.parts if response.content else None
    return "".join(part.text for part in parts or [] if part.text and not part.thought)


def _reply(responses: list[LlmResponse]) -> Reply:
    parts = [part for each in responses if each.content for part in each.content.parts or []]
    calls = [part.function_call for part in parts if part.function_call]
    for call in calls:
        # ADK would make up another on each run. It keeps ids with this prefix off the wire.
        call.id = call.id or f"adk-{uuid4()}"
    usage = next((each.usage_metadata for each in reversed(responses) if each.usage_metadata), None)
    return Reply(
        value=[each.model_dump(mode="json", exclude_none=True) for each in responses],
        text="".join(text_of(each) for each in responses),
        calls=[{"id": call.id, "tool": call.name, "args": call.args} for call in calls],
        input_tokens=usage.prompt_token_count if usage else None,
        output_tokens=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0) if usage else None,
        cache_read_tokens=usage.cached_content_token_count if usage else None,
    )


def _gated_tool(run: Method) -> Method:
    async def gated(self: BaseTool, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        if not (turn := running.get()) or _admitted.get() is self:
            return await run(self, args=args, tool_context=tool_context)

        async def act(attempt: Attempt) -> Json:
            token = _admitted.set(self)
            try:
                result = await run(self, args=attempt.args, tool_context=tool_context)
            finally:
                _admitted.reset(token)
            result = to_jsonable_python(result, bytes_mode="base64", fallback=str)
            actions = tool_context.actions.model_dump(mode="json", exclude_defaults=True)
            return {_WITH_ACTIONS: actions, "result": result} if actions else result

        key = turn.key(self.name, [tool_context.agent_name, args])
        # These only steer the run, so running one again does no harm.
        effect: Effect | None = (
            "read" if self.name in ("transfer_to_agent", "exit_loop", "set_model_response") else None
        )
        try:
            stored = await turn.aio.tool(
                self.name, args, act, key=key, effect=effect, sub_agent=isinstance(self, AgentTool)
            )
        except RaisedError:
            raise
        except CallError as refusal:
            return {"error": str(refusal)}
        if not isinstance(stored, dict) or _WITH_ACTIONS not in stored:
            return stored
        _apply(EventActions.model_validate(stored[_WITH_ACTIONS]), tool_context)
        return stored["result"]

    return gated


def _apply(actions: EventActions, context: ToolContext) -> None:
    """A replay skips the tool, so its writes to the state, and its transfers, are made again here."""
    context.state.update(actions.state_delta)
    for name in actions.model_fields_set - {"state_delta"}:
        setattr(context.actions, name, getattr(actions, name))
