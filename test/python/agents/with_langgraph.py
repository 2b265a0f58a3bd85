from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from shop import charge, lookup, note

tools = [tool(lookup), tool(charge)]
model = ChatOpenAI(model="mock").bind_tools(tools)


def greet(state):
    note("greet")


def think(state):
    return {"messages": [model.invoke(state["messages"])]}


builder = StateGraph(MessagesState).add_sequence([greet, think]).add_node("tools", ToolNode(tools))
graph = (
    builder.add_edge(START, "greet")
    .add_conditional_edges("think", tools_condition)
    .add_edge("tools", "think")
    .compile()
)
