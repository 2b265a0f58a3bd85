"""An ADK model call, through the model gate."""

import json
from collections.abc import AsyncIterator
from uuid import uuid4

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.base_llm import BaseLlm
from google.adk.models.google_llm import Gemini
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from pydantic_core import to_jsonable_python

from .. import Attempt, ModelCall, Reply
from ._adk_gates import Method, current_leg, passing
from ._calls import Raised
from ._numbers import exactly, restored


class Branches(BasePlugin):
    """Notes which copy of an agent makes a model call, since a workflow may run several at once."""

    def __init__(self) -> None:
        super().__init__("perdure")

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        if leg := current_leg.get():
            steps = (callback_context.branch or "").split(".")
            leg.copies[id(llm_request)] = [step for step in steps if step.partition("@")[2].isdigit()]


def gated_model(generate: Method) -> Method:
    async def gated(self: BaseLlm, llm_request: LlmRequest, stream: bool = False) -> AsyncIterator[LlmResponse]:
        if not (leg := current_leg.get()) or isinstance(passing.get(), BaseLlm):
            async for response in generate(self, llm_request, stream):
                yield response
            return

        async def generate_whole(attempt: Attempt) -> Reply:
            passing.set(self)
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

        async def act(attempt: Attempt) -> Reply:
            with raised.noting():
                return await generate_whole(attempt)

        call, raised = _model_call(self, llm_request), Raised()
        copy = leg.copies.pop(id(llm_request), None)
        key = leg.turn.key("model", [call.agent, copy] if copy and not leg.journal.predates_legs else call.agent)
        with raised.restoring():
            replies = await leg.turn.aio.model(key, call, act)
        for stored in replies:
            yield LlmResponse.model_validate_json(json.dumps(restored(stored)))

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
        value=[exactly(each.model_dump(mode="json", exclude_none=True)) for each in responses],
        text="".join(text_of(each) for each in responses),
        calls=[{"id": call.id, "tool": call.name, "args": call.args} for call in calls],
        input_tokens=usage.prompt_token_count if usage else None,
        output_tokens=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0) if usage else None,
        cache_read_tokens=usage.cached_content_token_count if usage else None,
    )
