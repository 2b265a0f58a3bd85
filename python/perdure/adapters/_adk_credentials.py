"""Credentials come from the user's own service, and are kept out of the log."""

import json
from collections.abc import Iterator
from contextlib import suppress

from google.adk.agents.callback_context import CallbackContext
from google.adk.auth import AuthConfig, AuthCredential
from google.adk.auth.credential_service.base_credential_service import BaseCredentialService
from google.adk.events import EventActions

from .. import CallError, Json
from ._calls import as_json

_SECRET_FIELDS = {"password", "token", "apikey", "clientsecret", "privatekey", "authcode", "codeverifier"}
_SECRET_FIELDS |= {"accesstoken", "refreshtoken", "idtoken", "additionalheaders"}
# A shorter value would match ordinary words.
_SHORTEST_SECRET = 6


def unobtainable(who: str, why: str) -> CallError:
    advice = "Name a Runner whose credential_service has the credential."
    return CallError("invalid_config", f"{who} needs a credential, {why}. A reply would be stored in the log. {advice}")


class Credentials(BaseCredentialService):
    """Stands before the user's service, to learn which values are secret."""

    def __init__(self, service: BaseCredentialService | None) -> None:
        self.service = service
        self._secrets: set[str] = set()

    async def load_credential(
        self, auth_config: AuthConfig, callback_context: CallbackContext
    ) -> AuthCredential | None:
        credential = await self.service.load_credential(auth_config, callback_context) if self.service else None
        self._learn([auth_config.raw_auth_credential, credential])
        return credential

    async def save_credential(self, auth_config: AuthConfig, callback_context: CallbackContext) -> None:
        self._learn(auth_config.exchanged_auth_credential)
        if self.service:
            await self.service.save_credential(auth_config, callback_context)

    def loggable(self, actions: EventActions) -> EventActions:
        """ADK's tools cache credentials in the state. Without the cache, a tool gets its credential again."""
        cached = {name: value for name, value in actions.state_delta.items() if _is_credential(name, value)}
        for value in cached.values():
            with suppress(ValueError):
                self._learn(json.loads(value) if isinstance(value, str) else value)
        rest = {name: value for name, value in actions.state_delta.items() if name not in cached}
        return actions.model_copy(update={"state_delta": rest, "requested_auth_configs": {}})

    def redacted(self, value: Json) -> Json:
        if not self._secrets:
            return value
        if isinstance(value, dict):
            return {self.redacted(name): self.redacted(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.redacted(each) for each in value]
        if isinstance(value, str):
            for secret in sorted(self._secrets, key=len, reverse=True):
                value = value.replace(secret, "[redacted]")
        return value

    def _learn(self, credential: object) -> None:
        self._secrets |= {each for each in _secrets_in(as_json(credential), False) if len(each) >= _SHORTEST_SECRET}


def _is_credential(name: str, value: object) -> bool:
    if isinstance(value, dict):
        named = {_plain(str(each)) for each in value}
        return "authtype" in named and bool(named & {"apikey", "http", "oauth2", "serviceaccount"})
    return isinstance(value, AuthCredential) or (isinstance(value, str) and name.endswith("_token_cache"))


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _secrets_in(value: Json, is_secret: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _secrets_in(each, is_secret or _plain(name) in _SECRET_FIELDS)
    elif isinstance(value, list):
        for each in value:
            yield from _secrets_in(each, is_secret)
    elif is_secret and isinstance(value, str):
        yield value


def wanted(config: AuthConfig) -> dict[str, Json]:
    """What a person is told of a credential that the service lacks."""
    scheme = config.auth_scheme.model_dump(mode="json", by_alias=True, exclude_none=True)
    oauth = config.exchanged_auth_credential.oauth2 if config.exchanged_auth_credential else None
    link = {"authUri": oauth.auth_uri} if oauth and oauth.auth_uri else {}
    return {"credentialKey": config.credential_key, "authScheme": scheme, **link}
