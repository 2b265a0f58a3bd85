"""Imports the user's agent and finds the adapter for it."""

import difflib
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import CallError
from ._turn import Turn

_USUAL_NAMES = ("agent", "graph", "app", "root_agent", "run")
# By the module of a base class, so that no framework is imported only to ask. A graph is also a runnable.
_ADAPTERS = (("langgraph.pregel", "langgraph"), ("langchain_core.runnables", "langchain"), ("google.adk", "adk"))
_SETTINGS = {
    "config": (("langgraph", "langchain"), "a graph or a LangChain agent"),
    "state": (("adk",), "an ADK agent"),
    "runConfig": (("adk",), "an ADK agent"),
}


def load(target: str, ruled: Iterable[str], settings: dict[str, Any]) -> Callable[[Turn], Any]:
    where, _, name = target.rpartition(":")
    if not where or not name.isidentifier():
        where, name = target, ""
    module = _import(where)
    agent = _pick(module, name)
    bases = [base.__module__ for base in type(agent).__mro__]
    for prefix, adapter_name in _ADAPTERS:
        if any(base.startswith(prefix) for base in bases):
            _check_settings(settings, adapter_name)
            adapter = importlib.import_module(f"perdure.adapters.{adapter_name}")
            check_rules(ruled, adapter.tool_names(agent))
            run: Callable[[Turn], Any] = adapter.adapt(agent, settings)
            return run
    if callable(agent):
        _check_settings(settings, None)
        return agent
    advice = "Call its compile()." if hasattr(agent, "compile") else "Name a graph, an agent or a function of the turn."
    raise CallError("invalid_config", f"It is a {type(agent).__name__}, which cannot be run. {advice}")


def _check_settings(settings: Iterable[str], adapter_name: str | None) -> None:
    for name in settings:
        adapters, owner = _SETTINGS[name]
        if adapter_name not in adapters:
            raise CallError("invalid_config", f'The option "{name}" is for {owner}, and this is not one.')


def check_rules(ruled: Iterable[str], tools: Iterable[str]) -> None:
    """A misspelt rule may be the one that asks for approval. Tools can appear later, so only near misses count."""
    rules, known = set(ruled), set(tools)
    for name in sorted(rules - known):
        if close := difflib.get_close_matches(name, known - rules, 1, 0.8):
            raise CallError("invalid_config", f'It has no tool "{name}". Did you mean "{close[0]}"?')


def _import(where: str) -> ModuleType:
    if not where.lower().endswith(".py"):
        return importlib.import_module(where)
    path = Path(where).resolve()
    if not path.is_file():
        raise CallError("invalid_config", f"There is no file {path}.")
    # A file in a package is imported as part of it, so that its relative imports work.
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    if len(parts) > 1:
        return importlib.import_module(".".join(parts))
    name = f"_{path.stem}_agent" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _pick(module: ModuleType, name: str) -> object:
    wanted = [name] if name else _USUAL_NAMES
    found = [value for each in wanted if (value := getattr(module, each, None)) is not None]
    # `graph` is often the builder, and `app` what it compiled to.
    if found:
        return next((value for value in found if not hasattr(value, "compile")), found[0])
    close = difflib.get_close_matches(name, dir(module), 1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    raise CallError("invalid_config", f"It defines nothing named {' or '.join(wanted)}.{hint}")
