"""An artifact service that keeps its contents in the session's log."""

import json
from typing import Any

from google.adk.artifacts import InMemoryArtifactService
from google.genai import types
from pydantic import PrivateAttr

from .. import Json
from ._adk_journal import Journal
from ._calls import as_json


class LoggedArtifacts(InMemoryArtifactService):
    """The leg under way runs again from its top, so its own changes are made again as it reaches them."""

    _journal: Journal = PrivateAttr()

    async def restore(self, journal: Journal) -> None:
        self._journal = journal
        for place, records in journal.by_leg("adk_artifact").items():
            if place < journal.place:
                await self._redo(records)

    async def redo_inside(self, key: str) -> None:
        """For a tool that a replay skips."""
        records = self._journal.of_leg("adk_artifact")
        await self._redo([each for each in records if each["key"].startswith(f"{key}/")])

    async def save_artifact(self, *, artifact: types.Part | dict[str, Any], **where: Any) -> int:
        version = await super().save_artifact(artifact=artifact, **where)
        self._log(where, types.Part.model_validate(artifact).model_dump(mode="json", exclude_none=True))
        return version

    async def delete_artifact(self, **where: Any) -> None:
        await super().delete_artifact(**where)
        self._log(where, None)

    def _log(self, where: dict[str, Any], part: Json) -> None:
        key = self._journal.turn.key("artifact", where["filename"])
        change = {"where": as_json(where), "part": part}
        logged = {each["key"]: each["adk_artifact"] for each in self._journal.of_leg("adk_artifact")}
        if logged.get(key) != change:
            self._journal.add({"adk_artifact": change, "key": key})

    async def _redo(self, records: list[Json]) -> None:
        for change in {each["key"]: each["adk_artifact"] for each in records}.values():
            # A fork has its parent's records, and an id of its own.
            where = change["where"] | {
                "session_id": change["where"].get("session_id") and self._journal.turn.session_id
            }
            if change["part"] is None:
                await super().delete_artifact(**where)
            else:
                await super().save_artifact(
                    artifact=types.Part.model_validate_json(json.dumps(change["part"])), **where
                )
