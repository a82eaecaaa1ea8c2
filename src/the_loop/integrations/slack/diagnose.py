"""What `doctor` checks of Slack. It opens no socket, which would take messages from a running daemon."""

from collections.abc import Awaitable, Mapping

from the_loop.core.model.ports import Diagnosis
from the_loop.core.model.settings import Settings
from the_loop.errors import UsageError
from the_loop.integrations.slack.api import Api, Failure, scope_advice
from the_loop.integrations.slack.manifest import FILES_SCOPE, SCOPES


async def diagnose(settings: Settings, environ: Mapping[str, str]) -> list[Diagnosis]:
    if settings.slack is None:
        return []
    try:
        api = Api(settings.slack.api_url, environ)
    except UsageError as error:
        return [("Slack tokens", False, str(error))]
    try:
        checks = [await _check("Slack bot token", _bot(api)), await _check("Slack app token", _app(api))]
        if checks[0][1]:
            checks.append(await _check("Slack scopes", _scopes(api)))
            if settings.slack.channel:
                checks.append(await _check("Slack channel", _channel(api, settings.slack.channel)))
        return [*checks, _people(settings)]
    finally:
        await api.aclose()


async def _check(what: str, detail: Awaitable[str]) -> Diagnosis:
    try:
        return what, True, await detail
    except Failure as failure:
        return what, False, str(failure)


async def _bot(api: Api) -> str:
    me = await api.identity()
    return f"@{me.user} in {me.team}"


async def _app(api: Api) -> str:
    await api.call("apps.connections.open")
    return "may open a socket"


async def _scopes(api: Api) -> str:
    granted = (await api.identity()).scopes
    if missing := [scope for scope in SCOPES if scope not in granted]:
        raise Failure("missing_scope", scope_advice(", ".join(missing)))
    if FILES_SCOPE not in granted:
        return f"enough to work, but agents get no attachments. {scope_advice(FILES_SCOPE)}"
    return ", ".join([*SCOPES, FILES_SCOPE])


async def _channel(api: Api, wanted: str) -> str:
    return f"the bot is in #{(await api.joined(wanted)).name}"


def _people(settings: Settings) -> Diagnosis:
    if known := [person.github or person.slack for person in settings.people() if person.slack]:
        return "Slack users", True, ", ".join(known)
    example = "{github: octocat, slack: U012AB3CD}"
    return "Slack users", False, f"Nobody may command from Slack. List people in routing.authorizedUsers as {example}."
