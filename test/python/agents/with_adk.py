import asyncio

import shop
from google.adk import Agent
from google.adk.tools import ToolContext


async def lookup(item: str, tool_context: ToolContext) -> str:
    """Look up an item's stock."""
    tool_context.state[item] = "seen"
    return await asyncio.to_thread(shop.lookup, item)


root_agent = Agent(name="shop", model="gemini-mock", instruction="Apple: {apple?}.", tools=[lookup, shop.charge])
