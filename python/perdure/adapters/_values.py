"""LangGraph's values as JSON, without loss.

LangGraph packs them as MessagePack. Storing those bytes would hide their text from readers of the log, and from the
removal of secrets.
"""

import base64

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from .. import Json

Typed = tuple[str, bytes]
_LARGEST_EXACT = 2**53
_SERIALIZER = JsonPlusSerializer()


def to_json(typed: Typed) -> Json:
    kind, data = typed
    return _tagged(_unpack(data)) if kind == "msgpack" else {"$": "typed", "kind": kind, "v": _tagged(data)}


def from_json(value: Json) -> Typed:
    if isinstance(value, dict) and value.get("$") == "typed":
        return value["kind"], base64.b64decode(value["v"]["v"])
    return "msgpack", _pack(_untagged(value))


def dump(value: object) -> Json:
    return to_json(_SERIALIZER.dumps_typed(value))


def restore(value: Json) -> object:
    return _SERIALIZER.loads_typed(from_json(value))


class _Extension:
    def __init__(self, code: int, data: bytes) -> None:
        self.code, self.data = code, data


def _unpack(data: bytes) -> object:
    return ormsgpack.unpackb(data, ext_hook=_Extension, option=ormsgpack.OPT_NON_STR_KEYS)


def _pack(value: object) -> bytes:
    return ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)


def _tagged(value: object) -> Json:
    match value:
        case _Extension():
            return {"$": "ext", "code": value.code, "v": _tagged(_unpack(value.data))}
        case bytes():
            return {"$": "bytes", "v": base64.b64encode(value).decode()}
        case float():
            return {"$": "float", "v": repr(value)}
        case int() if abs(value) >= _LARGEST_EXACT:
            return {"$": "int", "v": str(value)}
        case list() | tuple():
            return [_tagged(each) for each in value]
        # JavaScript would move keys that look like numbers to the front.
        case dict() if all(isinstance(key, str) and key != "$" and not key.isdigit() for key in value):
            return {key: _tagged(each) for key, each in value.items()}
        case dict():
            return {"$": "map", "v": [_tagged(pair) for pair in value.items()]}
    return value


def _untagged(value: Json) -> object:
    match value:
        case {"$": "ext", "code": code, "v": inner}:
            return ormsgpack.Ext(code, _pack(_untagged(inner)))
        case {"$": "bytes", "v": text}:
            return base64.b64decode(text)
        case {"$": "float", "v": text}:
            return float(text)
        case {"$": "int", "v": text}:
            return int(text)
        case {"$": "map", "v": pairs}:
            return {_untagged(key): _untagged(each) for key, each in pairs}
        case list():
            return tuple(_untagged(each) for each in value)
        case dict():
            return {key: _untagged(each) for key, each in value.items()}
    return value
