"""What the scenarios act on."""

import json
import os
from http.client import HTTPConnection
from pathlib import Path

FAILED = {"$failed": True}


def act(*values):
    """Tells the test of an effect."""
    connection = HTTPConnection("127.0.0.1", int(os.environ["EFFECTS_PORT"]))
    connection.request("POST", "/", json.dumps(values, default=repr))
    connection.getresponse().read()
    connection.close()


def file(name):
    """A file that outlives a restart. The bare and the adapted run each have their own."""
    return Path(os.environ["SCRATCH"], name)


def times_tried(name):
    with file(name).open("ab") as marks:
        marks.write(b".")
        return marks.tell()


def look_up(item: str) -> str:
    """Look up an item."""
    act("look_up", item)
    return f"{item} is in stock"


def pay(cents: int) -> str:
    """Take a payment."""
    act("pay", cents)
    return f"paid {cents}"
