"""Notes where LangChain retries a model call or falls back by itself. The gate then passes each failure on at once."""

import gc
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import FunctionType, MethodType
from typing import Any, TypeAlias

from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry

Method: TypeAlias = Callable[..., Any]

handling: ContextVar[bool] = ContextVar("perdure_handling", default=False)


def watch_handlers() -> None:
    wrappers: list[tuple[type, str, Callable[[Method], Method]]] = [
        (RunnableRetry, "invoke", _blocking),
        (RunnableRetry, "ainvoke", _awaited),
        (RunnableWithFallbacks, "invoke", _blocking),
        (RunnableWithFallbacks, "ainvoke", _awaited),
        (RunnableWithFallbacks, "astream", _streamed),
    ]
    for kind, name, wrap in wrappers:
        setattr(kind, name, wraps(getattr(kind, name))(wrap(getattr(kind, name))))


def has_handling_middleware(node: object) -> bool:
    """`create_agent` keeps no list of its middleware. Only the closures of its model node lead to them."""
    middleware = sys.modules.get("langchain.agents.middleware")
    function = getattr(node, "afunc", None)
    if not middleware or not getattr(function, "__module__", "").startswith("langchain.agents"):
        return False
    pending: list[object] = [function]
    seen: set[int] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, middleware.ModelRetryMiddleware | middleware.ModelFallbackMiddleware):
            return True
        if id(value) not in seen:
            seen.add(id(value))
            pending += _held_by(value)
    return False


def _held_by(value: object) -> list[object]:
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, FunctionType):
        return gc.get_referents(*value.__closure__ or ())
    return list(value) if isinstance(value, list | tuple) else []


@contextmanager
def _handled() -> Iterator[None]:
    token = handling.set(True)
    try:
        yield
    finally:
        handling.reset(token)


def _blocking(method: Method) -> Method:
    def wrapper(*args: Any, **options: Any) -> Any:
        with _handled():
            return method(*args, **options)

    return wrapper


def _awaited(method: Method) -> Method:
    async def wrapper(*args: Any, **options: Any) -> Any:
        with _handled():
            return await method(*args, **options)

    return wrapper


def _streamed(method: Method) -> Method:
    async def wrapper(*args: Any, **options: Any) -> AsyncIterator[Any]:
        chunks, end = method(*args, **options), object()
        # A stream falls back only until its first chunk.
        with _handled():
            first = await anext(chunks, end)
        if first is not end:
            yield first
            async for chunk in chunks:
                yield chunk

    return wrapper
