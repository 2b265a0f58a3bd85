"""Notes where LangChain retries a model call or falls back by itself. The gate then passes each failure on at once."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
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
    # An agent that has not imported the middleware uses none, and may not have the package.
    if middleware := sys.modules.get("langchain.agents.middleware"):
        for kind in (middleware.ModelRetryMiddleware, middleware.ModelFallbackMiddleware):
            wrappers += [(kind, "wrap_model_call", _blocking), (kind, "awrap_model_call", _awaited)]
    for kind, name, wrap in wrappers:
        setattr(kind, name, wraps(getattr(kind, name))(wrap(getattr(kind, name))))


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
