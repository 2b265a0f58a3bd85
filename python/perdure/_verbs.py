"""The verbs and the two gates. Each is written once, and a subclass decides whether it blocks or is awaited."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeAlias, TypeVar

from ._link import Attempt, Json, Message, present
from ._run import Act, Run, inside

Effect: TypeAlias = Literal["read", "idempotent", "unsafe"]
Result = TypeVar("Result")


@dataclass(frozen=True)
class ModelCall:
    model: str
    """`provider/model`, by which the price is found."""
    input: Json
    """All that is sent. Its size bounds the cost. It is not stored."""
    max_output_tokens: int | None = None
    unbounded: str | None = None
    """The setting, if any, that adds work which `input` does not show. A budget then refuses the call."""
    agent: str | None = None
    _handled: bool = False
    """The framework retries or falls back by itself, and so must hear of each failure."""


@dataclass(frozen=True)
class Reply:
    value: Json
    """What the call returns, live and in a replay."""
    text: str = ""
    calls: list[dict[str, Json]] = field(default_factory=list)
    """Each has `tool`, `args` and perhaps `id`. They are for people who read the log."""
    input_tokens: int | None = None
    """Includes cached tokens. Without the counts, the call is charged an estimate."""
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None


def _on_wire(reply: Reply) -> Message:
    usage = present(
        inputTokens=reply.input_tokens,
        outputTokens=reply.output_tokens,
        cacheReadTokens=reply.cache_read_tokens,
        cacheWriteTokens=reply.cache_write_tokens,
    )
    return {"reply": reply.value, "text": reply.text, "calls": [present(**c) for c in reply.calls], "usage": usage}


class _Verbs(Generic[Result]):
    def __init__(self, run: Run) -> None:
        self._run = run

    def _call(self, key: str, request: Message, act: Act | None = None) -> Result:
        raise NotImplementedError

    def _admitted(self, key: str, request: Message, act: Act) -> Result:
        """A sub-agent is no step, so that it can wait and resume in the middle. The gate only lets it in."""
        raise NotImplementedError

    def step(
        self,
        key: str,
        act: Act,
        *,
        effect: Effect = "unsafe",
        was: str | Sequence[str] | None = None,
        output: dict[str, Json] | type | None = None,
        retry: int | None = None,
    ) -> Result:
        """Records the intent, acts, and records the outcome. A recorded outcome is returned without acting.

        `was` is its key in earlier code. `output` is the JSON Schema of its result, or a Pydantic model that gives one.
        `retry` is how often it is tried in all if it raises.
        """
        schema = getattr(output, "model_json_schema", lambda: output)()
        return self._call(key, present(verb="step", effect=effect, was=was, output=schema, attempts=retry), act)

    def patched(self, id: str) -> Result:
        """False if this turn was already past this point when the code first had the patch, and otherwise true."""
        return self._call(self._run.key("patched", id), {"verb": "patched", "id": id})

    def send(
        self, key: str, session: str, value: Json, *, topic: str | None = None, after_seconds: float | None = None
    ) -> Result:
        """Sends a message once, or a signal if it has a `topic`."""
        after_ms = None if after_seconds is None else after_seconds * 1000
        request = present(verb="send", session=session, topic=topic, afterMs=after_ms)
        return self._call(key, request | {"value": value})

    def receive(self, key: str, topic: str, *, timeout_seconds: float | None = None) -> Result:
        """Gives `{"value": …}` for the next signal on `topic`, or `{"timedOut": True}`."""
        timeout_ms = None if timeout_seconds is None else timeout_seconds * 1000
        return self._call(key, present(verb="receive", topic=topic, timeoutMs=timeout_ms))

    def sleep(self, key: str, seconds: float) -> Result:
        return self._call(key, {"verb": "sleep", "ms": seconds * 1000})

    def ask(self, key: str, message: str, args: Json = None) -> Result:
        """Gives a person's reply."""
        return self._call(key, {"verb": "ask", "message": message, "args": args})

    def child(self, key: str, agent: str, input: Json) -> Result:
        """Runs a registered agent as a child session, and gives its output."""
        return self._call(key, {"verb": "child", "agent": agent, "input": input})

    def tool(
        self,
        name: str,
        args: Json,
        act: Act,
        *,
        key: str | None = None,
        effect: Effect | None = None,
        sub_agent: bool = False,
        schema: dict[str, Json] | None = None,
        for_model: bool = False,
        _confirms: bool = False,
    ) -> Result:
        """The tool gate. The worker's rule for `name` overrides `effect` and `sub_agent`.

        A person's edit must fit `schema`, a JSON Schema. With `for_model`, a result that is an earlier call's comes as
        text, after a sentence that says so. That sentence stands in for a result that is not known in any case.
        """
        key = key or self._run.key(name, args)
        request = present(verb="tool", name=name, args=args, effect=effect, schema=schema)
        request |= present(forModel=for_model or None, confirms=_confirms or None)
        if self._is_sub_agent(name, sub_agent):
            return self._admitted(key, request | {"verb": "admit"}, act)
        return self._call(key, request, act)

    def _is_sub_agent(self, name: str, declared: bool) -> bool:
        ruled = self._run.link.rules.get(name)
        return declared if ruled is None else ruled

    def model(self, key: str, call: ModelCall, act: Callable[[Attempt], Reply | Awaitable[Reply]]) -> Result:
        """The model gate. Gives the `value` of the reply."""

        async def awaited(reply: Awaitable[Reply]) -> Message:
            return _on_wire(await reply)

        def perform(attempt: Attempt) -> object:
            reply = act(attempt)
            return _on_wire(reply) if isinstance(reply, Reply) else awaited(reply)

        bounds = present(maxOutputTokens=call.max_output_tokens, unbounded=call.unbounded, agent=call.agent)
        bounds |= present(handled=call._handled or None)
        return self._call(key, {"verb": "model", "model": call.model, "input": call.input, **bounds}, perform)


class Verbs(_Verbs[Json]):
    """Each call blocks its thread."""

    def _call(self, key: str, request: Message, act: Act | None = None) -> Json:
        return self._run.call(key, request, act)

    def _admitted(self, key: str, request: Message, act: Act) -> Json:
        args = self._call(key, request)
        with inside(key):
            return act(Attempt(args, "", None, lambda _: None))


class AsyncVerbs(_Verbs[Awaitable[Json]]):
    """Each call is awaited, and its function may be a coroutine function."""

    async def _call(self, key: str, request: Message, act: Act | None = None) -> Json:
        return await self._run.acall(key, request, act)

    async def _admitted(self, key: str, request: Message, act: Act) -> Json:
        args = await self._call(key, request)
        with inside(key):
            result = act(Attempt(args, "", None, lambda _: None))
            return await result if inspect.isawaitable(result) else result
