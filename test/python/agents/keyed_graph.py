"""A tool that fails for one item and gives more than text, and one that asks."""

from langchain.agents import create_agent
from langchain_core.tools import ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt
from shop import note


@tool(response_format="content_and_artifact")
def ship(item: str):
    """Ship an item."""
    note(f"ship {item}")
    if item == "piano":
        raise ToolException("Too heavy")
    return "parcel 1", {"hidden": 1.5}


@tool
def pack(item: str) -> str:
    """Pack an item."""
    return f"packed in {interrupt('Which box?')}"


ship.handle_tool_error = True
agent = create_agent(ChatOpenAI(model="mock"), [ship, pack])
