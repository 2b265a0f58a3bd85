"""What a Python agent is given for one turn."""

from contextvars import ContextVar

from ._errors import CallError
from ._link import Json, Message
from ._run import Run
from ._verbs import AsyncVerbs, Verbs


class Turn(Verbs):
    """After a crash or a wait the turn runs again from its top, and finished calls are answered from the log."""

    def __init__(self, run: Run, start: Message) -> None:
        super().__init__(run)
        self.aio = AsyncVerbs(run)
        """The same calls, to await."""
        self.session_id: str = start["sessionId"]
        self.tenant: str = start["tenant"]
        self.user: str | None = start.get("user")
        """None if the session was started with no user."""
        self.metadata: dict[str, str] = start.get("metadata", {})
        self.root_session_id: str = start.get("rootSessionId") or self.session_id
        """The session at the top of this one's tree of children."""
        self.number: int = start["number"]
        self.input: Json = start["input"]
        self.history: list[dict[str, Json]] = start["history"]
        """The `input`, `status` and `output` of each earlier turn."""
        self.records: list[tuple[int, Json]] = [(each["turn"], each["value"]) for each in start["records"]]
        """What the session had recorded when this run began, each with the number of its turn."""
        self._parts: dict[int, list[Message] | str] = {int(number): each for number, each in start["parts"].items()}

    def key(self, name: str, identity: object = None) -> str:
        """A new key. It is the same in a replay, as long as calls that can happen at once differ in an argument."""
        return self._run.key(name, identity)

    def rewind(self) -> None:
        """Starts the keys afresh, for code that is about to be replayed within this run."""
        self._run.rewind()

    def record(self, value: Json) -> None:
        """Appends to `records`, for later runs. A replay would append it again, so look there first."""
        self._run.link.send("record", run=self._run.number, value=value)


running: ContextVar[Turn | None] = ContextVar("perdure_turn", default=None)


def current_turn() -> Turn:
    """The turn that this code is part of, as in a graph's node or a framework's tool."""
    if turn := running.get():
        return turn
    raise CallError(
        "no_turn", "This code is not part of a turn. Start a thread with contextvars.copy_context().run to pass it on."
    )
