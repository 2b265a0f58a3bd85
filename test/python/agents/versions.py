"""Functions of the turn as they are before and after a deploy. The input names one, and NEW says which code runs."""

import asyncio
import os
from pathlib import Path

from shop import note

NEW = bool(os.environ.get("NEW"))
RECEIPT = {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}


def effect(turn, key, result=None, **options):
    def act(_):
        note(f"{turn.session_id} {key}")
        return result

    return turn.step(key, act, **options)


def unchanged(turn):
    effect(turn, "charge")


def renamed(turn):
    effect(turn, "bill" if NEW else "charge")


def added(turn):
    if NEW:
        effect(turn, "fraud")
    effect(turn, "charge")


def was(turn):
    effect(turn, "bill", was="charge") if NEW else effect(turn, "charge")


def patched(turn):
    if NEW and turn.patched("fraud"):
        effect(turn, "fraud")
    effect(turn, "charge")


def awaited(turn):
    async def steps():
        for key in ["fraud", "charge"] if NEW and await turn.aio.patched("fraud") else ["charge"]:
            await turn.aio.step(key, lambda _, key=key: note(f"{turn.session_id} {key}"))

    asyncio.run(steps())


def branched(turn):
    async def quick():
        await turn.aio.step("long", lambda _: reached.wait())
        await turn.aio.receive("first", "go")

    async def slow():
        await asyncio.sleep(1)
        await turn.aio.step("charge", lambda _: reached.set())

    async def both():
        await asyncio.gather(quick(), slow())

    reached = asyncio.Event()
    asyncio.run(both())


def shaped(turn):
    effect(turn, "charge", {"cents": "five"}, output=RECEIPT if NEW else None)


def modelled(turn):
    from pydantic import BaseModel

    class Line(BaseModel):
        cents: int if NEW else str

    class Receipt(BaseModel):
        lines: list[Line]

    effect(turn, "charge", {"lines": [{"cents": "five"}]}, output=Receipt)


def flaky(turn):
    def act(attempt):
        first = Path("first-key")
        if first.exists():
            return [first.read_text(), attempt.idempotency_key]
        first.write_text(attempt.idempotency_key)
        raise ConnectionError("The line dropped.")

    return turn.step("call", act, retry=2)


def wrapped(turn):
    def ship(_):
        if not Path("mended").exists():
            raise ConnectionError("No van.")

    effect(turn, "charge")
    try:
        turn.step("ship", ship)
    except ConnectionError as error:
        raise RuntimeError("The order could not be finished.") from error


def run(turn):
    result = globals()[turn.input](turn)
    turn.receive("wait", "go")
    return result or "done"
