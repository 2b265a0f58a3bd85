"""A session service that keeps ADK's events in the session's log."""

import copy
import json

from google.adk.events import Event
from google.adk.sessions import InMemorySessionService, Session
from google.genai import types

from .. import Json
from ._adk_credentials import Credentials, unobtainable
from ._adk_journal import Journal
from ._inputs import INTERRUPTED, LEFT_OUT

REQUEST_CREDENTIAL = "adk_request_credential"


class LoggedSessions(InMemorySessionService):
    """Serves one leg. A replay makes that leg's events again, with other ids and times.

    Each event is logged when it first comes, for a cancel or a fork. At the leg's end, one more record says how the
    last run's events differ from those, since only the events of a single run refer to each other rightly.
    """

    def __init__(self, journal: Journal, credentials: Credentials) -> None:
        super().__init__()
        self.events: list[Event] = []
        """This leg's."""
        self._journal = journal
        self._credentials = credentials
        self._logged = [each["adk"] for each in journal.of_leg("adk")]
        self._unmatched = list(range(len(self._logged)))
        self._replayed = bool(self._logged)
        self._changes: list[Json] = []

    async def restore(self, app_name: str, state: Json) -> None:
        turn = self._journal.turn
        session = await self.create_session(
            app_name=app_name, user_id=turn.tenant, session_id=turn.session_id, state=copy.deepcopy(state)
        )
        for event in _earlier_events(self._journal):
            await super().append_event(session, event)

    async def append_event(self, session: Session, event: Event) -> Event:
        if any(call.name == REQUEST_CREDENTIAL for call in event.get_function_calls()):
            raise unobtainable(f'"{event.author}"', "and asks for it outside a tool")
        event = await super().append_event(session, event)
        if not event.partial:
            self.events.append(event)
            self._log(dump(event, self._credentials))
        return event

    def _log(self, event: Json) -> None:
        # Agents may run at once, so only each one's own events keep their order in a replay.
        index = next((each for each in self._unmatched if self._logged[each]["author"] == event["author"]), None)
        if index is None:
            self._changes.append([len(self._logged), {}])
            self._logged.append(event)
            self._journal.add({"adk": event})
            return
        self._unmatched.remove(index)
        old = self._logged[index]
        self._changes.append(
            [index, {name: event.get(name) for name in old | event if event.get(name) != old.get(name)}]
        )

    def end(self, *, paused: bool, overflowed: bool = False) -> None:
        if paused or overflowed or self._replayed:
            self._journal.add({"adk_end": self._changes, "paused": paused, "overflowed": overflowed})


def dump(event: Event, credentials: Credentials) -> Json:
    loggable = event.model_copy(update={"actions": credentials.loggable(event.actions)})
    return credentials.redacted(loggable.model_dump(mode="json", exclude_none=True))


def load(stored: Json) -> Event:
    return Event.model_validate_json(json.dumps({name: each for name, each in stored.items() if each is not None}))


def paused_events(journal: Journal) -> list[Event] | None:
    """The events of the journal's leg, if that has ended in a pause."""
    records = journal.of_leg("adk", "adk_end")
    return _events_in(records) if records and records[-1].get("paused") else None


def _events_in(records: list[Json]) -> list[Event]:
    logged = [each["adk"] for each in records if "adk" in each]
    if "adk_end" in records[-1]:
        logged = [logged[index] | change for index, change in records[-1]["adk_end"]]
    return [load(each) for each in logged]


def _earlier_events(journal: Journal) -> list[Event]:
    turn = journal.turn
    by_turn: dict[int, list[Event]] = {}
    for place, records in journal.by_leg("adk", "adk_end").items():
        if place >= journal.place:
            continue
        events = by_turn.setdefault(place[0], [])
        events += _events_in(records)
        # What did not fit the model's window would fail every later turn too. The changes to the state stay.
        if records[-1].get("overflowed"):
            for event in events:
                event.content = None
    answered = {each.id for events in by_turn.values() for event in events for each in event.get_function_responses()}
    earlier: list[Event] = []
    statuses = dict(enumerate((past["status"] for past in turn.history), turn.number - len(turn.history)))
    this_turn = by_turn.pop(turn.number, [])
    for number, events in by_turn.items():
        earlier += _closed(events, answered, completed=statuses.get(number) == "completed")
        if statuses.get(number) == "failed":
            _drop_unsent_files(earlier)
    return earlier + this_turn


def _closed(events: list[Event], answered: set[str | None], *, completed: bool) -> list[Event]:
    """A failure, a cancel or a fork may have left calls open, and providers refuse those.

    A turn that completed leaves a call open on purpose when it hands a task to an agent that talks to the user.
    """
    closed: list[Event] = []
    for event in events:
        closed.append(event)
        note = {"error": INTERRUPTED}
        if parts := [
            types.Part(function_response=types.FunctionResponse(id=call.id, name=call.name, response=note))
            for call in event.get_function_calls()
            if call.id not in answered and (not completed or call.id in (event.long_running_tool_ids or ()))
        ]:
            same = event.model_dump(include={"author", "branch", "invocation_id", "isolation_scope", "timestamp"})
            closed.append(Event(**same, content=types.Content(role="user", parts=parts)))
    return closed


def _drop_unsent_files(events: list[Event]) -> None:
    """A file that made a call fail would make every later one fail too, so those since the last reply give way."""
    for event in reversed(events):
        if not event.content or not event.content.parts:
            continue
        if event.content.role == "model":
            return
        event.content.parts = [
            types.Part(text=LEFT_OUT) if part.inline_data or part.file_data else part for part in event.content.parts
        ]
        for response in event.get_function_responses():
            if response.parts:
                response.parts, response.response = None, {**(response.response or {}), "note": LEFT_OUT}
