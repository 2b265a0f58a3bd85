"""A turn's input as a list of text and file parts. A file's `data` is base64 or a URL."""

import re

from .. import CallError, Json, Turn

LEFT_OUT = "[A file was left out here, since it could not be sent.]"
INTERRUPTED = "The call was interrupted, and may or may not have run."


def parts_of(turn: Turn) -> list[Json] | None:
    parts = turn._parts.get(turn.number)
    if isinstance(parts, str):
        raise CallError("invalid_input", f"The input cannot be sent to a model. {parts}")
    return parts


def is_url(part: Json) -> bool:
    return bool(part["data"].startswith(("http://", "https://")))


def snake_cased(options: dict[str, Json]) -> dict[str, Json]:
    return {re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", name): value for name, value in options.items()}
