"""LangGraph's features, as its guide teaches them."""

import operator
import os
import pickle
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

import httpx
import openai
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel, Field, field_validator
from pydantic_core import to_jsonable_python
from world import FAILED, act, file, look_up, pay, times_tried

ADAPTERS = ["perdure.adapters.langgraph", "perdure.adapters.langchain"]
paying = tool(pay)


def model(name="mock"):
    return ChatOpenAI(
        model=name,
        base_url=os.environ["MODEL_URL"],
        api_key="dummy",
        max_retries=0,
        streaming=True,
        stream_usage=True,
        # The default clients are cached by URL, and would outlive the event loop of a bare run.
        http_client=openai.DefaultHttpxClient(verify=False),
        http_async_client=openai.DefaultAsyncHttpxClient(verify=False),
    )


async def run_bare(graph, inputs, replies, options):
    graph = graph.copy({"checkpointer": InMemorySaver()})
    own = options.get("config", {})
    config = {"configurable": {**own.get("configurable", {}), "thread_id": "bare"}}
    if "recursionLimit" in own:
        config["recursion_limit"] = own["recursionLimit"]

    async def turn(given):
        if "messages" in graph.channels and not isinstance(given, dict):
            given = {"messages": [HumanMessage(given)]}
        while True:
            state = await graph.ainvoke(given, config, context=own.get("context"))
            if isinstance(state, dict) and "__interrupt__" in state:
                given = Command(resume={each.id: reply_to(each.value, replies) for each in state["__interrupt__"]})
            elif (await graph.aget_state(config)).next:
                given = None
            else:
                return output_of(state)

    outputs = []
    for given in inputs:
        try:
            outputs.append(await turn(given))
        except Exception:
            outputs.append(FAILED)
    return outputs


def reply_to(question, replies):
    """Questions that come at once have no order, so without a list of replies each is echoed."""
    return next(replies, f"<{question}>")


def output_of(state):
    if isinstance(state, dict) and state.get("structured_response"):
        return to_jsonable_python(state["structured_response"])
    if isinstance(state, dict) and state.get("messages") and isinstance(state["messages"][-1], BaseMessage):
        return str(state["messages"][-1].text)
    return to_jsonable_python(state)


def loop(*tools, state=MessagesState, context=None, think=None, store=None, **node_options):
    bound = model().bind_tools(tools)

    def plain(state):
        return {"messages": [bound.invoke(state["messages"])]}

    builder = StateGraph(state, context_schema=context).add_node("think", think(bound) if think else plain)
    builder.add_node("tools", ToolNode(tools, **node_options)).add_edge(START, "think").add_edge("tools", "think")
    return builder.add_conditional_edges("think", tools_condition).compile(store=store)


def shop():
    return loop(tool(look_up), paying)


@dataclass
class Customer:
    name: str
    token: str = ""
    account: str | None = None
    seen: list = field(default_factory=list)


def context():
    @tool
    def sign_in(runtime: ToolRuntime[Customer]) -> str:
        """Sign in."""
        act("sign_in", runtime.context.account)
        runtime.context.account = f"{runtime.context.name}-7"
        runtime.context.seen.append("sign_in")
        return "signed in"

    @tool
    def pay(cents: int, runtime: ToolRuntime[Customer], config: RunnableConfig) -> str:
        """Take a payment."""
        act("pay", cents, runtime.context.account, runtime.context.seen, config["configurable"]["till"])
        return "paid"

    def think(bound):
        def node(state, runtime: Runtime[Customer]):
            runtime.context.seen.append("think")
            return {"messages": [bound.invoke([("system", f"Serve {runtime.context.name}."), *state["messages"]])]}

        return node

    return loop(sign_in, pay, context=Customer, think=think)


def unstorable():
    @tool
    def connect(runtime: ToolRuntime[Customer]) -> str:
        """Connect."""
        runtime.context.account = object()
        return "connected"

    return loop(connect, context=Customer)


class Basket(MessagesState):
    items: Annotated[list, operator.add]


def state():
    @tool
    def add(item: str, runtime: ToolRuntime) -> Command:
        """Add an item."""
        act("add", item)
        return Command(update={"items": [item], "messages": [ToolMessage("added", tool_call_id=runtime.tool_call_id)]})

    @tool
    def pay(cents: int, runtime: ToolRuntime) -> str:
        """Take a payment."""
        act("pay", cents, runtime.state["items"])
        return "paid"

    return loop(add, pay, state=Basket)


class FileStore(InMemoryStore):
    """Stands for a store in a database."""

    def batch(self, operations):
        if file("store").exists():
            self._data.update(pickle.loads(file("store").read_bytes()))
        results = super().batch(operations)
        file("store").write_bytes(pickle.dumps(dict(self._data)))
        return results


def store():
    @tool
    def remember(item: str, runtime: ToolRuntime) -> str:
        """Remember an item."""
        act("remember", item)
        runtime.store.put(("likes",), "fruit", {"item": item})
        return "noted"

    @tool
    def pay(cents: int, runtime: ToolRuntime) -> str:
        """Take a payment."""
        return f"paid for {runtime.store.get(('likes',), 'fruit').value['item']}"

    return loop(remember, pay, store=FileStore())


class Release(BaseModel):
    stage: str
    build: int = Field(alias="buildId")
    force: bool = False

    @field_validator("stage")
    @classmethod
    def lower(cls, stage):
        return stage.lower()


def parsed():
    @tool(args_schema=Release)
    def deploy(stage, build, force) -> str:
        """Deploy a build."""
        act("deploy", stage, str(build), force)
        return "deployed"

    return loop(deploy)


def broken():
    @tool
    def crash() -> str:
        """Fail, once the other call has ended."""
        while not file("looked").exists():
            pass
        raise RuntimeError("Broken")

    @tool
    def look(item: str) -> str:
        """Look up an item."""
        times_tried("looked")
        return look_up(item)

    return loop(crash, look)


class Said(TypedDict):
    said: Annotated[list, operator.add]


def interrupts():
    def age(state):
        question = "Age?"
        while not isinstance(answer := interrupt(question), int):
            question = f"{answer} is no number."
        return {"said": [answer, interrupt({"confirm": answer})]}

    return StateGraph(Said).add_node(age).add_edge(START, "age").compile()


def typed():
    @tool
    def count() -> str:
        """Ask for a number."""
        return str(interrupt("How many?", response_schema=int))

    return loop(count)


def send():
    @task
    def taste(item):
        return model().invoke(f"Judge {item}").text

    def judge(given):
        verdict = taste(given["item"]).result()
        return {"said": [f"{verdict} {interrupt(given['item'])}"]}

    def total(state):
        act("total", state["said"])

    builder = StateGraph(Said).add_node(judge).add_node(total, defer=True).add_edge("judge", "total")
    return builder.add_conditional_edges(START, lambda _: [Send("judge", {"item": x}) for x in "ab"]).compile()


def subgraph():
    def draft(state):
        act("draft")
        return {"said": [model().invoke("Draft").text]}

    def review(state):
        return Command(graph=Command.PARENT, goto=interrupt("Where?"), update={"said": state["said"][-1:]})

    def route(state) -> Command[Literal["inner"]]:
        return Command(goto="inner", update={"said": ["routed"]})

    def publish(state):
        return {"said": [paying.invoke({"cents": 5})]}

    inner = StateGraph(Said).add_sequence([draft, review]).add_edge(START, "draft").compile()
    builder = StateGraph(Said).add_node(route).add_node("inner", inner).add_node(publish)
    return builder.add_edge(START, "route").add_edge("publish", END).compile()


def step(name):
    def node(state):
        act(name)
        return {"said": [name]}

    return name, node


def breakpoints():
    inner = StateGraph(Said).add_sequence([step("a"), step("b"), step("c")]).add_edge(START, "a")
    builder = StateGraph(Said).add_node("inner", inner.compile(interrupt_before=["b", "c"])).add_node(*step("last"))
    return builder.add_edge(START, "inner").add_edge("inner", "last").compile(interrupt_before=["last"])


def functional():
    @task
    def write(topic):
        act("write", topic)
        return model().invoke(f"Write on {topic}").text

    @task
    def bill():
        return paying.invoke({"cents": 5})

    @entrypoint()
    def essay(topic, *, previous=None):
        text = write(topic).result()
        result = {"text": text, "verdict": interrupt(text), "bill": bill().result(), "before": previous}
        return entrypoint.final(value=result, save=topic)

    return essay


def retry_policy():
    @tool
    def fetch() -> str:
        """Fetch a price."""
        act("fetch")
        if times_tried("fetch") > 1:
            return "5"
        request = httpx.Request("GET", "http://127.0.0.1/price")
        raise httpx.HTTPStatusError("Busy", request=request, response=httpx.Response(503, request=request))

    def buy(state):
        return {"said": [paying.invoke({"cents": int(fetch.invoke({}))})]}

    policy = RetryPolicy(initial_interval=0.001, jitter=False)
    return StateGraph(Said).add_node(buy, retry_policy=policy).add_edge(START, "buy").compile()


def own_plans():
    def falls_back(state):
        said = model().with_fallbacks([model("spare")]).invoke("One").text
        return {"said": [said, paying.invoke({"cents": 5})]}

    def retries(state):
        act("retries")
        return {"said": [model().invoke("Two").text]}

    policy = RetryPolicy(initial_interval=0.001, jitter=False, retry_on=Exception)
    builder = StateGraph(Said).add_node(falls_back).add_node(retries, retry_policy=policy)
    return builder.add_edge(START, "falls_back").add_edge("falls_back", "retries").compile()


class Order(BaseModel):
    item: str
    price: float = 0


def structured():
    def read(state: Order):
        order = model().with_structured_output(Order, method="function_calling").invoke(state.item)
        paying.invoke({"cents": 5})
        return {"item": order.item, "price": order.price}

    return StateGraph(Order).add_node(read).add_edge(START, "read").compile()
