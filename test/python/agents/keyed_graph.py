"""A tool that fails for one item, asks about another, and gives more than text."""

from langchain.agents import create_agent
from langchain_core.tools import ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt
from shop import note


@tool(response_format="content_and_artifact")
def ship(item: str):
    """Ship an item."""
    if item == "lamp":
        interrupt("Ship?")
    note(f"ship {item}")
    if item == "piano":
        raise ToolException("Too heavy")
    return "parcel 1", {"hidden": 1.5}


ship.handle_tool_error = True
agent = create_agent(ChatOpenAI(model="mock"), [ship])
