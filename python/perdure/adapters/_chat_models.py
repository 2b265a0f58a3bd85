"""Sends every LangChain chat model of this process through the model gate, wherever it is called from.

A graph's nodes are opaque functions, so there is nothing to wrap but the base class. Outside a turn it is unchanged.
"""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_to_dict, messages_from_dict
from langchain_core.outputs import ChatGeneration, ChatResult

from .. import Attempt, Json, ModelCall, Reply
from .._turn import running
from ._calls import Raised
from ._handlers import handling, watch_handlers
from ._numbers import exactly, restored
from ._watcher import in_retried_node, place, streaming

_LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(:\d\d(\.\d+)?)?")
_PROVIDERS = {"google_genai": "google", "google_vertexai": "google"}


class _ModelPassage:
    def __init__(self, model: BaseChatModel, messages: list[BaseMessage], options: dict[str, Any]) -> None:
        self._model = model
        self.raised = Raised()
        self._limit_field = next((name for name in _LIMIT_FIELDS if name in type(model).model_fields), None)
        settings = {name: value for name, value in options.items() if name != "run_manager"}
        named = model._get_ls_params(**settings)
        provider = named.get("ls_provider", "compat")
        self._limit = options.get("max_completion_tokens") or named.get("ls_max_tokens")
        sent = [[each.type, each.content, getattr(each, "tool_calls", None)] for each in messages]
        self.call = ModelCall(
            model=f"{_PROVIDERS.get(provider, provider)}/{named.get('ls_model_name', 'unknown')}",
            input=json.loads(json.dumps([sent, settings], default=_schema_or_text)),
            max_output_tokens=self._limit,
            unbounded=self._unbounded(options),
            _handled=handling.get() or in_retried_node(),
        )

    def _unbounded(self, options: dict[str, Any]) -> str | None:
        if not self._limit and not self._limit_field:
            return f"{type(self._model).__name__}, which takes no limit on its output"
        if (options.get("n") or getattr(self._model, "n", None) or 1) > 1:
            return "n"
        if options.get("previous_response_id") or getattr(self._model, "use_previous_response_id", False):
            return "previous_response_id"
        kinds = [tool.get("type", "function") for tool in options.get("tools") or [] if isinstance(tool, dict)]
        return next((f"the provider's tool {kind}" for kind in kinds if kind not in ("function", "custom")), None)

    def reply(self, result: ChatResult) -> Reply:
        """A client may make a whole reply of a stream that was cut short. These providers always say why one ended."""
        about = result.generations[0].message.response_metadata
        ended = (
            about.get("finish_reason") or about.get("stop_reason") or about.get("status") in ("completed", "incomplete")
        )
        if not ended and self.call.model.startswith(("openai/", "azure/", "anthropic/", "google/")):
            raise ConnectionError("The stream ended before the reply did")
        return _reply(result)

    def bounded(self, attempt: Attempt) -> BaseChatModel:
        changes: dict[str, object] = {}
        if self._limit_field and attempt.max_output_tokens and not self._limit:
            changes[self._limit_field] = attempt.max_output_tokens
        if getattr(self._model, "stream_usage", False) is None:
            changes["stream_usage"] = True
        return self._model.model_copy(update=changes) if changes else self._model


def _schema_or_text(value: object) -> object:
    schema = getattr(value, "model_json_schema", None)
    return schema() if schema else str(value)


def _reply(result: ChatResult) -> Reply:
    messages = [each.message for each in result.generations]
    first = messages[0]
    first.id = first.id or str(uuid4())
    calls = first.tool_calls if isinstance(first, AIMessage) else []
    usage = getattr(first, "usage_metadata", None) or {}
    cached = usage.get("input_token_details", {})
    return Reply(
        value=[exactly(message_to_dict(each)) for each in messages],
        text=first.text,
        calls=[{"id": call["id"], "tool": call["name"], "args": call["args"]} for call in calls],
        input_tokens=usage.get("input_tokens"),
        output_tokens=_written(usage),
        cache_read_tokens=cached.get("cache_read"),
        cache_write_tokens=cached.get("cache_creation"),
    )


def _result(value: Json) -> ChatResult:
    messages = messages_from_dict([restored(each) for each in value])
    return ChatResult(generations=[ChatGeneration(message=each) for each in messages])


def _as_chunk(message: AIMessage) -> AIMessageChunk:
    return AIMessageChunk(**message.model_dump(exclude={"type"}), chunk_position="last")


def gate_models() -> None:
    watch_handlers()
    generate: Callable[..., Any] = BaseChatModel._generate_with_cache
    agenerate: Callable[..., Any] = BaseChatModel._agenerate_with_cache
    stream: Callable[..., Any] = BaseChatModel.stream
    astream: Callable[..., Any] = BaseChatModel.astream

    # A model that wraps another passes the gate once.
    def gated(self: BaseChatModel, messages: list[BaseMessage], **options: Any) -> Any:
        if not (turn := running.get()) or streaming.get():
            return generate(self, messages, **options)
        passage = _ModelPassage(self, messages, options)

        def act(attempt: Attempt) -> Reply:
            token = streaming.set(attempt)
            try:
                with passage.raised.noting():
                    return passage.reply(generate(passage.bounded(attempt), messages, **options))
            finally:
                streaming.reset(token)

        with passage.raised.restoring():
            return _result(turn.model(turn.key("model", _identity(self, messages)), passage.call, act))

    async def agated(self: BaseChatModel, messages: list[BaseMessage], **options: Any) -> Any:
        if not (turn := running.get()) or streaming.get():
            return await agenerate(self, messages, **options)
        passage = _ModelPassage(self, messages, options)

        async def act(attempt: Attempt) -> Reply:
            streaming.set(attempt)
            with passage.raised.noting():
                return passage.reply(await agenerate(passage.bounded(attempt), messages, **options))

        with passage.raised.restoring():
            return _result(await turn.aio.model(turn.key("model", _identity(self, messages)), passage.call, act))

    # A reply is handed on only once it is in the log, so these give it in one piece. The log still gets the stream.
    def whole(self: BaseChatModel, *args: Any, **options: Any) -> Iterator[Any]:
        if running.get() and not streaming.get():
            yield _as_chunk(self.invoke(*args, **options))
        else:
            yield from stream(self, *args, **options)

    async def awhole(self: BaseChatModel, *args: Any, **options: Any) -> AsyncIterator[Any]:
        if running.get() and not streaming.get():
            yield _as_chunk(await self.ainvoke(*args, **options))
        else:
            async for chunk in astream(self, *args, **options):
                yield chunk

    methods = {"_generate_with_cache": gated, "_agenerate_with_cache": agated, "stream": whole, "astream": awhole}
    for name, method in methods.items():
        setattr(BaseChatModel, name, method)


def _identity(model: BaseChatModel, messages: list[BaseMessage]) -> object:
    """Tells apart the calls that one task makes at once. Instructions may hold the time, which a replay changes."""
    said = [_TIME.sub("", each.text) if each.type == "system" else each.content for each in messages]
    return [place(), model._get_ls_params().get("ls_model_name"), said]


def _written(usage: Mapping[str, Any]) -> int | None:
    """Some servers count reasoning in the total only."""
    written: int | None = usage.get("output_tokens")
    if written is None:
        return None
    return max(written, int(usage.get("total_tokens", 0) - usage.get("input_tokens", 0)))
