"""The tools that every framework's agent is given. They note each run in a file."""

import os
import time
from pathlib import Path


def note(line):
    with Path("effects").open("a") as effects:
        effects.write(f"{line}\n")


def lookup(item: str) -> str:
    """Look up an item's stock."""
    note(f"lookup {item}")
    if item == "pear" and os.environ.get("HANG"):
        print(f"hanging in {os.getpid()}.")
        time.sleep(600)
    return f"stock of {item}"


def charge(cents: int) -> str:
    """Charge the customer."""
    note(f"charge {cents}")
    return f"charged {cents}"
