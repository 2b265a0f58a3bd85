import os
from urllib.request import ProxyHandler, build_opener

from perdure import Turn

BANK = build_opener(ProxyHandler({}))


def pay(reference):
    with BANK.open(os.environ["SOAK_BANK"], reference.encode()) as response:
        return response.read().decode()


def run(turn: Turn):
    receipt = turn.step("pay", lambda _: pay(turn.input))
    return [receipt, turn.ask("note", "Anything to add?")]
