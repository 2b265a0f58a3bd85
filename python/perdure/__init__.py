"""Durable turns for Python agents. A Perdure worker runs this package as a child process."""

from ._errors import CallError, OutcomeUnknown, Stopped
from ._link import Attempt, Json
from ._turn import Turn, current_turn
from ._verbs import AsyncVerbs, Effect, ModelCall, Reply, Verbs

__all__ = [
    "AsyncVerbs",
    "Attempt",
    "CallError",
    "Effect",
    "Json",
    "ModelCall",
    "OutcomeUnknown",
    "Reply",
    "Stopped",
    "Turn",
    "Verbs",
    "current_turn",
]
