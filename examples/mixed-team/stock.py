"""An ordinary LangGraph agent. It knows nothing of Perdure."""

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

WAREHOUSE = {"lamp": 12, "desk": 3}


@tool
def count(item: str) -> str:
    """Count how many of an item are in stock."""
    return f"{WAREHOUSE.get(item, 0)} in stock"


@tool
def reserve(item: str, quantity: int) -> str:
    """Set items aside for an order."""
    if WAREHOUSE.get(item, 0) < quantity:
        return "There are not enough."
    WAREHOUSE[item] -= quantity
    return f"Reserved {quantity}, and {WAREHOUSE[item]} are left."


model = ChatOpenAI(model="gpt-4.1-mini").bind_tools([count, reserve])


def think(state: MessagesState) -> MessagesState:
    return {"messages": [model.invoke(state["messages"])]}


builder = StateGraph(MessagesState)
builder.add_node(think)
builder.add_node("tools", ToolNode([count, reserve]))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")
graph = builder.compile()
