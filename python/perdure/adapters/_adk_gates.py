"""Sends every ADK model and tool of this process through the gates.

A plugin that answered in their place would skip the agent's own callbacks, so the classes themselves are wrapped.
"""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .. import Json, Turn
from ._adk_artifacts import LoggedArtifacts
from ._adk_credentials import Credentials
from ._adk_journal import Journal

Method: TypeAlias = Callable[..., Any]


@dataclass
class Leg:
    """One call of ADK's runner. A turn has one more for each time that ADK pauses."""

    turn: Turn
    journal: Journal
    credentials: Credentials
    artifacts: LoggedArtifacts | None
    confirmations: dict[str, Json]
    """The answers that this leg goes on with, by the id of the call that each is about."""
    copies: dict[int, list[str]] = field(default_factory=dict)
    """By the id of a model's request: which copy of its agent made it."""
    calls: dict[tuple[str | None, str], list[asyncio.Event]] = field(default_factory=dict)
    """By branch and agent: for each tool call under way, an event that is set when it ends."""


current_leg: ContextVar[Leg | None] = ContextVar("perdure_leg", default=None)
passing: ContextVar[object] = ContextVar("perdure_passing", default=None)
"""A method that calls its base class's, or a model that wraps another, passes the gate once."""


def wrap_family(base: type, name: str, wrap: Callable[[Method], Method]) -> None:
    """ADK imports its models and tools lazily, so classes that are defined later are wrapped too."""

    def wrap_class(kind: type[object], /, **_: object) -> None:
        method = getattr(kind, name)
        if method.__module__ != wrap.__module__:
            setattr(kind, name, wrap(method))
        for each in kind.__subclasses__():
            wrap_class(each)

    wrap_class(base)
    base.__init_subclass__ = classmethod(wrap_class)  # type: ignore[assignment, method-assign]
