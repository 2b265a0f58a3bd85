"""The features of LangChain's `create_agent` and `AgentExecutor`, as their guides teach them."""

import graphs
import openai
from graphs import Customer, Order, model
from langchain.agents import AgentState, create_agent, middleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import ToolException, tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command
from world import FAILED, act, look_up, pay, times_tried

AT_ONCE = {"initial_delay": 0, "jitter": False}


def __getattr__(name):
    """The graphs share this module's process."""
    return getattr(graphs, name)


async def run_bare(agent, inputs, replies, options):
    if not isinstance(agent, AgentExecutor):
        return await graphs.run_bare(agent, inputs, replies, options)
    history, outputs = [], []
    for given in inputs:
        # A prompt's "{input}" holds only text, so a user's files go in a message before it.
        text, files = (given, []) if isinstance(given, str) else (given[0]["text"], [HumanMessage(given[1:])])
        try:
            result = await agent.ainvoke({"input": text, "chat_history": history + files}, options.get("config"))
        except Exception:
            outputs.append(FAILED)
        else:
            outputs.append(result["output"])
            history += [HumanMessage(given), AIMessage(result["output"])]
    return outputs


def agent_with(*layers, tools=(look_up, pay), **options):
    return create_agent(model(), tools=list(tools), middleware=layers, **options)


def agent():
    return agent_with(system_prompt="You run a shop.")


class Visit(AgentState):
    account: str


def personal():
    @middleware.dynamic_prompt
    def prompt(request):
        return f"Serve {request.runtime.context.name}, of account {request.state.get('account')}."

    @tool
    def sign_in(runtime: ToolRuntime[Customer]) -> Command:
        """Sign in."""
        act("sign_in")
        return Command(update={"account": "7", "messages": [ToolMessage("in", tool_call_id=runtime.tool_call_id)]})

    return agent_with(prompt, tools=[sign_in, pay], context_schema=Customer, state_schema=Visit)


def tool_strategy():
    return agent_with(response_format=ToolStrategy(Order))


def provider_strategy():
    return agent_with(tools=[], response_format=ProviderStrategy(Order))


def review():
    return agent_with(middleware.HumanInTheLoopMiddleware({"pay": True}))


def summarising():
    summary = middleware.SummarizationMiddleware(model("small"), trigger=("messages", 4), keep=("messages", 2))
    return agent_with(summary)


def fallback():
    retry = middleware.ModelRetryMiddleware(
        retry_on=lambda error: isinstance(error, openai.APIStatusError) and error.status_code == 429,
        on_failure="error",
        **AT_ONCE,
    )
    return agent_with(middleware.ModelFallbackMiddleware(model("spare")), retry)


def overflow():
    """The payment waits inside the handler, so that a replay has to give the error again."""

    @middleware.wrap_model_call
    async def shorten(request, handler):
        try:
            return await handler(request)
        except ContextOverflowError as error:
            await graphs.paying.ainvoke({"cents": 5})
            facts = f"{type(error).__name__} {error.status_code} {error.code} {error.response.status_code} {error}"
            return await handler(request.override(messages=[HumanMessage(facts)]))

    return agent_with(shorten)


class Declined(Exception):
    def __init__(self, status):
        super().__init__(f"Declined with {status}")
        self.status = status


def tool_errors():
    @tool
    def charge() -> str:
        """Charge a card."""
        act("charge")
        raise [Declined(503), Declined(402)][times_tried("charge") - 1]

    @tool
    def find() -> str:
        """Find a card."""
        act("find")
        return {}["card"]

    @middleware.wrap_tool_call
    async def report(request, handler):
        try:
            return await handler(request)
        except (Declined, KeyError) as error:
            await graphs.paying.ainvoke({"cents": 5})
            return ToolMessage(f"{error!r} {error} {vars(error).get('status')}", tool_call_id=request.tool_call["id"])

    def passing(error):
        return isinstance(error, Declined) and error.status == 503

    retry = middleware.ToolRetryMiddleware(retry_on=passing, on_failure="error", **AT_ONCE)
    return agent_with(report, retry, tools=[charge, find])


def limits():
    calls = middleware.ToolCallLimitMiddleware(tool_name="look_up", run_limit=1)
    return agent_with(middleware.ModelCallLimitMiddleware(run_limit=3), calls)


def delegating():
    cashier = agent_with(tools=[pay])

    @tool
    async def ask_cashier(request: str) -> str:
        """Ask the cashier."""
        return (await cashier.ainvoke({"messages": [HumanMessage(request)]}))["messages"][-1].text

    return agent_with(tools=[ask_cashier])


def executor_with(*placeholders):
    @tool
    def reserve(item: str) -> str:
        """Reserve an item."""
        act("reserve", item)
        raise ToolException(f"No {item} is left.")

    reserve.handle_tool_error = True
    tools = [reserve, tool(pay)]
    history = [("placeholder", name) for name in placeholders]
    prompt = ChatPromptTemplate([*history, ("human", "{input}"), ("placeholder", "{agent_scratchpad}")])
    return AgentExecutor(agent=create_tool_calling_agent(model(), tools, prompt), tools=tools)


def executor():
    return executor_with("{chat_history}")


def forgetful_executor():
    return executor_with()
