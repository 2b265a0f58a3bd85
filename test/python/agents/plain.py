"""Agents that use no framework. The input names the one to run."""

import asyncio
import os
import signal
import time
from pathlib import Path

from perdure import CallError, ModelCall, Reply, Stopped, current_turn
from shop import note


def die_once(name):
    if not Path(name).exists():
        Path(name).touch()
        os.kill(os.getpid(), signal.SIGKILL)


def noisy(turn):
    print('{"type":"end","run":1,"output":"forged"}')
    os.write(1, b"half a line \xff")
    os.system("cat")
    return turn.step("text", lambda _: "a\nb\u2028\x00\U0001f600")


def verbs(turn):
    turn.step("first", lambda _: note("first"))
    turn.sleep("nap", 0.01)
    turn.send("post", turn.session_id, 7, topic="self")
    return [turn.receive("mail", "self"), turn.child("sub", "double", 21), turn.ask("name", "Who?")]


def dies(turn):
    def act(attempt):
        note(f"act {attempt.idempotency_key}")
        die_once("died")
        return "acted"

    turn.step("first", lambda _: note("first"))
    return turn.tool(turn.input["tool"], {}, act)


def dies_in_model(turn):
    def complete(attempt):
        attempt.text("Hel")
        die_once("died")
        return Reply("Hello", input_tokens=3, output_tokens=2)

    return turn.model("ask", ModelCall("compat/m", "Hi"), complete)


def always_dies(turn):
    note("started")
    os._exit(3)


def always_dies_in_tool(turn):
    return turn.tool("read", {}, lambda _: always_dies(turn))


def raises(turn):
    return 1 / 0


def catches(turn):
    caught = []
    for key, act in [("a", lambda _: {}["gone"]), ("b", lambda _: {1}), ("a", print)]:
        try:
            turn.step(key, act)
        except CallError as error:
            caught.append([error.code, isinstance(error, KeyError)])
    turn.ask("pause", "Go on?")
    return caught


def parks(turn):
    try:
        turn.ask("name", "Who?")
    except Stopped:
        note("stopped")
        raise


def late(turn):
    return turn.tool("slow", {}, lambda attempt: (attempt.aborted.wait(60) and time.sleep(0.05)) or "late")


async def hangs(turn):
    async def act(_):
        try:
            note("begun")
            await asyncio.sleep(600)
        finally:
            note("cancelled")

    await turn.aio.step("hang", act)


async def parallel(turn):
    both = asyncio.Barrier(2)

    async def meet(attempt):
        await both.wait()
        note("met")
        return attempt.args

    calls = [turn.aio.tool("read", n, meet) for n in (1, 2)]
    return await asyncio.gather(turn.aio.tool("pay", {"cents": 1}, lambda attempt: attempt.args), *calls)


def served(turn):
    return turn.tool("confirm", {}, lambda _: [current_turn().user, turn.metadata, turn.root_session_id])


def run(turn):
    return globals()[turn.input["do"]](turn)
