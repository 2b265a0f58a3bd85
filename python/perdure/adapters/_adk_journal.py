"""What the ADK adapter records. Each record has a field that names its kind, and the number of its leg."""

from .. import Json, Turn
from ._numbers import exactly, restored


class Journal:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.leg = 0
        """The leg of this turn that is being run."""
        self._records = [(number, restored(each)) for number, each in turn.records if isinstance(each, dict)]
        self.predates_legs = any("leg" not in each for each in self.of_leg("adk"))
        """An earlier release began this turn, so its calls must keep that release's keys."""

    @property
    def place(self) -> tuple[int, int]:
        return self.turn.number, self.leg

    def add(self, record: dict[str, Json]) -> None:
        self._records.append((self.turn.number, record | {"leg": self.leg}))
        self.turn.record(exactly(record | {"leg": self.leg}))

    def by_leg(self, *kinds: str) -> dict[tuple[int, int], list[Json]]:
        """The session's records of these kinds, by turn and leg."""
        found: dict[tuple[int, int], list[Json]] = {}
        for number, record in self._records:
            if any(kind in record for kind in kinds):
                found.setdefault((number, record.get("leg", 0)), []).append(record)
        return found

    def of_leg(self, *kinds: str) -> list[Json]:
        return self.by_leg(*kinds).get(self.place, [])
