import json
import math
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command, Send

from perdure.adapters._values import dump, restore


@pytest.mark.parametrize(
    "value",
    [
        None,
        b"\x00\xff",
        [1, 1.0, True, 2**60, -math.inf, b"x"],
        {"2": "b", "1": "a", "$": {3: None, (1, 2): []}},
        {"$": "bytes", "v": "only looks tagged"},
        [datetime(2020, 1, 2, tzinfo=UTC), Decimal("1.10"), UUID(int=7), {1}],
        AIMessage("Hi", tool_calls=[{"id": "c", "name": "pay", "args": {"cents": 1}}]),
        Command(update={"messages": [ToolMessage("ok", tool_call_id="c")]}, goto=[Send("next", {"n": 1})]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_from_json_as_it_was(value):
    assert repr(restore(json.loads(json.dumps(dump(value), allow_nan=False)))) == repr(value)


def test_text_stays_readable_so_that_secrets_can_be_removed():
    redacted = json.dumps(dump(AIMessage("The key is hunter2."))).replace("hunter2", "[secret]")
    assert restore(json.loads(redacted)).text == "The key is [secret]."
