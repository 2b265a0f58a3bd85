"""ADK's features, as its guide teaches them."""

import base64
import json
import logging
import os
import ssl
from datetime import date

from fastapi.openapi.models import APIKey
from google.adk import Agent, Context, Event, Runner, Workflow
from google.adk.agents import LoopAgent, ParallelAgent, RunConfig, SequentialAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.apps.app import EventsCompactionConfig
from google.adk.artifacts import InMemoryArtifactService
from google.adk.auth import AuthConfig, AuthCredential
from google.adk.auth.credential_service.base_credential_service import BaseCredentialService
from google.adk.events import RequestInput
from google.adk.models import Gemini, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions import InMemorySessionService
from google.adk.tools import (
    AgentTool,
    FunctionTool,
    LongRunningFunctionTool,
    ToolContext,
    exit_loop,
    get_user_choice,
    request_input,
)
from google.adk.workflow import node
from google.genai import Client, errors, types
from pydantic import BaseModel, field_validator
from world import FAILED, act, file, look_up, pay

ADAPTERS = ["perdure.adapters.adk"]
# ADK prints the traceback of every error, and many here are meant.
logging.getLogger("google_adk").setLevel(logging.CRITICAL)
# Loading the certificates for each client would take most of a test's time.
NO_TLS = dict.fromkeys(["verify", "ssl"], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


class Streaming(Gemini):
    """The mock provider only streams."""

    async def generate_content_async(self, llm_request, stream=False):
        async for response in super().generate_content_async(llm_request, True):
            if stream or not response.partial:
                # What ADK joins from a stream is frozen, unlike a whole reply.
                yield LlmResponse.model_validate(response.model_dump())


def agent(name="shop", **options):
    model = Streaming(model="gemini-mock")
    http = types.HttpOptions(
        base_url=os.environ["MODEL_URL"], client_args={"verify": NO_TLS["verify"]}, async_client_args=NO_TLS
    )
    model.client = Client(api_key="dummy", http_options=http)
    return Agent(name=name, model=model, **options)


async def run_bare(root, inputs, replies, options):
    """Answers each pause as a client does: with a function response for every call that is still open."""
    app = root if isinstance(root, App) else App(name="perdure", root_agent=root)
    runner = Runner(app=app, session_service=InMemorySessionService(), artifact_service=InMemoryArtifactService())
    session = await runner.session_service.create_session(
        app_name=app.name, user_id="default", state=options.get("state")
    )
    limit = options.get("runConfig", {}).get("maxLlmCalls", 500)
    config = RunConfig(max_llm_calls=limit)

    async def turn(parts):
        output = ""
        while parts:
            message, parts = types.Content(role="user", parts=parts), []
            async for event in runner.run_async(
                user_id="default", session_id=session.id, new_message=message, run_config=config
            ):
                output = output_of(event) or output
                for call in event.get_function_calls():
                    if call.id in (event.long_running_tool_ids or ()):
                        response = types.FunctionResponse(id=call.id, name=call.name, response=next(replies))
                        parts.append(types.Part(function_response=response))
        return output

    outputs = []
    for given in inputs:
        parts = [{"text": given}] if isinstance(given, str) else given
        try:
            outputs.append(await turn([types.Part.model_validate_json(json.dumps(each)) for each in parts]))
        except Exception:
            outputs.append(FAILED)
    return outputs


def output_of(event):
    if event.output is not None and not event.content:
        return event.output
    if event.is_final_response() and not event.actions.escalate:
        for response in event.get_function_responses():
            return response.response.get("result", response.response)
    return "".join(part.text or "" for part in event.content.parts) if event.content else None


def shop():
    return agent(tools=[look_up, pay])


def state():
    def add(item: str, tool_context: ToolContext) -> dict:
        """Add an item."""
        act("add", item)
        tool_context.state["cart"].append(item)
        tool_context.state["total"] += 2.5
        tool_context.state["temp:last"] = item
        return {"id": 2**60 + 1}

    def describe(tool_context: ToolContext) -> str:
        """Describe the shop."""
        tool_context.state["temp:last"] = "described"
        return "Large. " * 100

    def after(tool, args, tool_context, tool_response):
        return {"id": str(tool_response["id"])} if tool.name == "add" else None

    instruction = "Serve {user:name}. Cart: {cart}, for {total}. Last: {temp:last?}."
    return agent(instruction=instruction, tools=[add, describe, pay], after_tool_callback=after)


class Order(BaseModel):
    item: str

    @field_validator("item")
    @classmethod
    def lower(cls, item):
        return item.lower()


def parsed():
    def ship(order: Order, express: bool = True) -> str:
        """Ship an order."""
        act("ship", order.item, express)
        return "shipped"

    return agent(tools=[ship])


def pipeline():
    reader = agent("reader", output_schema=Order, output_key="order")
    prices = [agent(name, instruction="Price {order}.", output_key=name) for name in ("east", "west")]
    buyer = agent("buyer", instruction="Buy at {east} or {west}.", tools=[pay, exit_loop], include_contents="none")
    steps = [reader, ParallelAgent(name="prices", sub_agents=prices), LoopAgent(name="haggle", sub_agents=[buyer])]
    return SequentialAgent(name="pipeline", sub_agents=steps)


def schema_with_tools():
    return agent(tools=[pay], output_schema=Order)


def transfer():
    return agent("door", sub_agents=[agent("clerk", description="Takes payments.", tools=[pay])])


def delegating():
    cashier = agent("cashier", tools=[pay], output_key="receipt")
    return agent(instruction="Receipt: {receipt?}.", tools=[AgentTool(cashier, skip_summarization=True)])


def task():
    return agent(sub_agents=[agent("clerk", mode="task", description="Takes orders.", tools=[pay])])


def unsummarised():
    def table(tool_context: ToolContext) -> dict:
        """Show the prices."""
        act("table")
        tool_context.actions.skip_summarization = True
        return {"fig": 5}

    return agent(tools=[pay, table])


class Declined(Exception):
    status = None


class Mender(BasePlugin):
    async def on_user_message_callback(self, *, invocation_context, user_message):
        return types.Content(role="user", parts=[types.Part(text=user_message.parts[0].text.upper())])

    async def on_tool_error_callback(self, *, tool, tool_args, tool_context, error):
        if not isinstance(error, Declined):
            act("unexpected", error)
        return {"error": f"{isinstance(error, Declined)} {error.status} {error}"}


def callbacks():
    def charge(tool_context: ToolContext) -> str:
        """Charge a card."""
        act("charge")
        tool_context.state["tried"] = True
        error = Declined("No funds")
        error.status = 402
        raise error

    def before_tool(tool, args, tool_context):
        if tool.name == "pay":
            args["cents"] += 1

    def on_model_error(callback_context, llm_request, error):
        assert isinstance(error, errors.ClientError)
        said = types.Part(text=f"{error.code} {error.status} {error.message}")
        return Event(content=types.Content(role="model", parts=[said]))

    greeter = agent("greeter", on_model_error_callback=on_model_error)
    seller = agent("seller", instruction="Tried: {tried?}.", tools=[charge, pay], before_tool_callback=before_tool)
    return App(
        name="store", root_agent=SequentialAgent(name="all", sub_agents=[greeter, seller]), plugins=[Mender("m")]
    )


def compacting():
    return App(
        name="store",
        root_agent=shop(),
        events_compaction_config=EventsCompactionConfig(compaction_interval=1, overlap_size=0),
    )


def artifacts():
    async def draw(tool_context: ToolContext) -> dict:
        """Draw a chart."""
        act("draw")
        chart = types.Part.from_bytes(data=base64.b64decode("iVBORw0KGgr/+w=="), mime_type="image/png")
        return {"version": await tool_context.save_artifact("chart.png", chart), "chart": chart}

    async def pay(cents: int, tool_context: ToolContext) -> str:
        """Take a payment."""
        return (await tool_context.load_artifact("chart.png")).inline_data.data.hex()

    return agent(tools=[draw, pay])


def questions():
    def open_ticket(topic: str) -> dict:
        """Open a ticket."""
        act("open_ticket", topic)
        return {"status": "pending", "ticket": 7}

    return agent(tools=[request_input, get_user_choice, LongRunningFunctionTool(open_ticket), pay])


def book(days: int, tool_context: ToolContext) -> dict:
    """Book leave."""
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="How many days?", payload={"days": 0})
        return {"status": "asked"}
    act("book", days, tool_context.tool_confirmation.payload)
    return {"status": "booked"}


def confirmations():
    return agent(tools=[book, FunctionTool(look_up, require_confirmation=True), pay])


def resumable():
    steps = [agent("first", tools=[book, pay]), agent("second")]
    root = SequentialAgent(name="all", sub_agents=steps)
    return App(name="store", root_agent=root, resumability_config=ResumabilityConfig(is_resumable=True))


def workflow():
    def draft(node_input: str, ctx: Context):
        act("draft", node_input)
        return Event(output=node_input, state={"asked": node_input}, route="check")

    def check(node_input):
        yield RequestInput(message="Which item?", payload=node_input, response_schema=Order)

    def reserve(node_input, ctx: Context):
        act("reserve", node_input)
        ctx.state["price"] = 5.0
        ctx.route = "buy"
        return node_input

    def total(node_input, asked, price):
        return {"said": node_input, "asked": asked, "price": str(price)}

    buyer = agent("buyer", tools=[pay])
    edges = [("START", draft), (draft, {"check": check}), (check, reserve), (reserve, {"buy": buyer}), (buyer, total)]
    return Workflow(name="flow", edges=edges)


def dying_node():
    def today():
        return date(2030, 1, 2)

    def wire(node_input):
        act("wire", node_input.year)
        os._exit(1)

    return Workflow(name="flow", edges=[("START", today, wire)])


def tool_node():
    return Workflow(name="flow", edges=[("START", FunctionTool(book))])


def one_worker():
    return workers(["fig"])


def workers(items=("fig", "pear")):
    def split():
        return list(items)

    return Workflow(name="flow", edges=[("START", split, node(agent(tools=[look_up, pay]), parallel_worker=True))])


def generator():
    async def survey(topic: str, tool_context: ToolContext):
        """Ask the customer."""
        if answer := tool_context.resume_inputs.get("happy"):
            yield answer
            return
        act("survey", topic)
        yield Event(state={"surveyed": topic})
        yield RequestInput(interrupt_id="happy", message="Happy?")

    return agent(instruction="Surveyed: {surveyed?}.", tools=[survey, pay])


KEY = AuthConfig(auth_scheme=APIKey(**{"in": "header", "name": "X-Key"}), credential_key="ledger")


class Vault(BaseCredentialService):
    async def load_credential(self, auth_config, callback_context):
        stored = file(auth_config.credential_key)
        return AuthCredential(auth_type="apiKey", api_key=stored.read_text()) if stored.exists() else None

    async def save_credential(self, auth_config, callback_context):
        file(auth_config.credential_key).write_text(auth_config.exchanged_auth_credential.api_key)


def without_vault():
    def ledger(fail: bool, tool_context: ToolContext) -> str:
        """Read the ledger."""
        if not (credential := tool_context.get_auth_response(KEY)):
            tool_context.request_credential(KEY)
            return "pending"
        act("ledger", credential.api_key)
        tool_context.state["cache"] = credential.model_dump(exclude_none=True)
        if fail:
            raise PermissionError(f"{credential.api_key} is not allowed")
        return f"read with {credential.api_key}"

    return agent(tools=[ledger])


def with_vault():
    sessions = InMemorySessionService()
    return Runner(app_name="store", agent=without_vault(), session_service=sessions, credential_service=Vault())


def node_with_credential():
    def read():
        act("read")

    config = KEY.model_copy(update={"raw_auth_credential": AuthCredential(auth_type="apiKey", api_key="hunter2")})
    return Workflow(name="flow", edges=[("START", node(read, auth_config=config, rerun_on_resume=True))])
