from langchain.agents import create_agent
from shop import charge, lookup

agent = create_agent("openai:mock", tools=[lookup, charge], system_prompt="You run a shop.")
