"""One graph that routes to whatever the test asks for, so that all share a process."""

import operator
import os
import time
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from perdure import current_turn
from shop import note

model = ChatOpenAI(model="mock", max_retries=0)


class Said(TypedDict):
    said: Annotated[list, operator.add]


class State(Said):
    to: str
    item: str


@tool
def confirm(item: str) -> str:
    """Ask about an item."""
    return interrupt(f"Keep {item}?")


def interview(state):
    draft = model.invoke("draft").text
    current_turn().step("mail", lambda _: note("mail"))
    return {"said": [draft, interrupt("Name?"), confirm.invoke({"item": "fig"})]}


def describe(state):
    return {"said": [f"{state['item']}: {model.invoke('describe').text} {interrupt(state['item'])}"]}


def wire(state):
    note("wire")
    os._exit(1)


def slow(state):
    note("slow")
    time.sleep(1)
    return {"said": ["slow"]}


def asks(state):
    return {"said": [current_turn().ask("ok", "Go on?", "go")]}


def route(state):
    return [Send("each", {"item": item}) for item in "ab"] if state["to"] == "each" else state["to"]


builder = StateGraph(State).add_node(interview).add_node("guarded", lambda _: note("guarded"))
builder.add_node("each", StateGraph(State, output_schema=Said).add_node(describe).add_edge(START, "describe").compile())
builder.add_node(wire).add_node(slow).add_node(asks)
graph = builder.add_conditional_edges(START, route).compile(interrupt_before=["guarded"])
