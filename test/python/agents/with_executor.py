from datetime import datetime

from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from shop import charge, lookup

tools = [tool(lookup), tool(charge)]
prompt = ChatPromptTemplate(
    [
        ("system", f"You run a shop. It is {datetime.now()}."),
        ("placeholder", "{chat_history}"),
        ("human", "{input}"),
        ("placeholder", "{agent_scratchpad}"),
    ]
)
agent = AgentExecutor(agent=create_tool_calling_agent(ChatOpenAI(model="mock"), tools, prompt), tools=tools)
