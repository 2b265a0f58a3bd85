"""A tool that fails for one item, asks about another, and writes to the state."""

from google.adk import Agent
from google.adk.tools import FunctionTool, ToolContext
from shop import note


def ship(item: str, tool_context: ToolContext):
    """Ship an item."""
    note(f"ship {item}")
    tool_context.state["hidden"] = True
    return {"error": "Too heavy"} if item == "piano" else "parcel 1"


tools = [FunctionTool(ship, require_confirmation=lambda item, **_: item == "lamp")]
root_agent = Agent(name="shop", model="gemini-mock", tools=tools)
