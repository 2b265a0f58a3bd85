"""Imports a module of scenarios once, and then forks a new Python process for each worker that asks for one.

So every restart in a test is a real one, without the seconds that an import takes. The bare runs take place in this
process, where no adapter is ever called, and they load for the forks whatever a framework imports lazily.
"""

import asyncio
import gc
import importlib
import json
import os
import selectors
import signal
import socket
import sys
import traceback
from pathlib import Path

PACKAGE = Path(__file__).parents[3] / "python"


def become(connection):
    """Takes over the pipes and the command line of the stand-in at the other end, which exits when this does."""
    _, pipes, _, _ = socket.recv_fds(connection, 1, 3)
    launch = json.loads(connection.makefile().readline())
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.environ.update(launch["env"])
    if str(PACKAGE) not in launch["argv"]:  # The worker is of an earlier release.
        for name in [name for name in sys.modules if name.partition(".")[0] == "perdure"]:
            del sys.modules[name]
    os.chdir(launch["cwd"])
    code, *arguments = launch["argv"][launch["argv"].index("-c") + 1 :]
    sys.argv = ["-c", *arguments]
    exec(code, {})


def run_bare(scenarios, order):
    os.environ.update(order["env"])
    agent = getattr(scenarios, os.environ["SCENARIO"])()
    return asyncio.run(scenarios.run_bare(agent, order["inputs"], iter(order["replies"]), order["options"]))


def main(module, address):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    scenarios = importlib.import_module(module)
    sys.path.insert(0, str(PACKAGE))
    for name in ["ctypes", "perdure._serve", *scenarios.ADAPTERS]:
        importlib.import_module(name)
    sys.path.pop(0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(address, family=socket.AF_UNIX)
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    selector.register(sys.stdin, selectors.EVENT_READ)
    print("null", file=replies)
    while True:
        # A collection in a fork would copy every page.
        gc.freeze()
        if selector.select()[0][0].fileobj is listener:
            with listener.accept()[0] as connection:
                if os.fork() == 0:
                    become(connection)
        elif line := sys.stdin.readline():
            try:
                print(json.dumps({"outputs": run_bare(scenarios, json.loads(line))}), file=replies)
            except Exception:
                print(json.dumps({"error": traceback.format_exc()}), file=replies)
        else:
            os._exit(0)


main(*sys.argv[1:])
