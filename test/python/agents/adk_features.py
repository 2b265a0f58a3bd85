"""A transfer to an agent that uses another as a tool, which has to wait."""

from google.adk import Agent
from google.adk.tools import AgentTool
from shop import charge, note


def before_model(callback_context, llm_request):
    note("callback")


cashier = Agent(name="cashier", model="gemini-mock", tools=[charge])
clerk = Agent(name="clerk", model="gemini-mock", tools=[AgentTool(cashier)])
root_agent = Agent(name="door", model="gemini-mock", sub_agents=[clerk], before_model_callback=before_model)
