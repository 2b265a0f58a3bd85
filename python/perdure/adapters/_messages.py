"""LangChain's messages: made from an input's parts, and mended after a turn that did not finish."""

from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from .. import Json
from ._inputs import INTERRUPTED, LEFT_OUT, is_url

_FILE_BLOCKS = ("image", "image_url", "audio", "input_audio", "video", "file")


def message_of(parts: list[Json]) -> HumanMessage:
    return HumanMessage([_block(part) for part in parts])


def _block(part: Json) -> dict[str, Any]:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    family = part["mediaType"].partition("/")[0]
    block = {"type": family if family in ("image", "audio", "video") else "file"}
    block["url" if is_url(part) else "base64"] = part["data"]
    if not part["mediaType"].endswith("/*"):
        block["mime_type"] = part["mediaType"]
    return block | ({"extras": {"filename": part["filename"]}} if "filename" in part else {})


def closing(messages: list[Any], finished: list[Any]) -> list[ToolMessage]:
    """An answer for each open call, since providers refuse those. `finished` may hold the real one."""
    answered = {each.tool_call_id for each in messages if isinstance(each, ToolMessage)}
    results = {each.tool_call_id: each for each in finished if isinstance(each, ToolMessage)}
    return [
        results.get(call["id"] or "") or ToolMessage(INTERRUPTED, tool_call_id=call["id"], status="error")
        for each in messages
        if isinstance(each, AIMessage)
        for call in each.tool_calls
        if call["id"] not in answered
    ]


def without_unsent_files(messages: list[Any]) -> list[Any]:
    """A file that made a call fail would make every later one fail too, so those since the last reply give way."""
    sent = max((index + 1 for index, each in enumerate(messages) if isinstance(each, AIMessage)), default=0)
    return [*messages[:sent], *map(_without_files, messages[sent:])]


def _without_files(message: Any) -> Any:
    if not isinstance(message, HumanMessage | ToolMessage) or isinstance(message.content, str):
        return message
    note = {"type": "text", "text": LEFT_OUT}
    blocks = [note if isinstance(each, dict) and each.get("type") in _FILE_BLOCKS else each for each in message.content]
    return message.model_copy(update={"content": blocks})
