"""What `doctor` and `init` ask of a service. Nothing here changes anything."""

from collections.abc import Mapping
from contextlib import aclosing

from the_loop.core.model.ports import Diagnosis
from the_loop.core.model.services import SERVICES
from the_loop.core.model.settings import Settings
from the_loop.errors import LoopError
from the_loop.integrations import registry
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.notes import Forgetful


async def login(service: str, settings: Settings, environ: Mapping[str, str]) -> str:
    """Whom the-loop posts as. Raises `LoopError`, with the fix, if nobody."""
    async with aclosing(registry.adapter(_context(service, settings, environ))) as adapter:
        return await adapter.login()


async def diagnose(service: str, settings: Settings, environ: Mapping[str, str]) -> list[Diagnosis]:
    context = _context(service, settings, environ)
    title = f"{context.kind.title} login"
    async with aclosing(registry.adapter(context)) as adapter:
        try:
            rows = [(title, True, await adapter.login())]
        except LoopError as error:
            return [(title, False, str(error)), _receiver(context)]
        for project in context.projects.configured():
            try:
                rows += await adapter.diagnose(project)
            except LoopError as error:
                rows.append((project.name, False, str(error)))
    return [*rows, _receiver(context)]


def _context(service: str, settings: Settings, environ: Mapping[str, str]) -> Context:
    return Context(SERVICES[service], lambda: settings, environ, Forgetful())


def _receiver(context: Context) -> Diagnosis:
    kind, hook = context.kind, context.settings().webhook(context.name)
    title, setting = f"{kind.title} webhooks", f"webhooks.{kind.webhook}Webhook"
    if not hook.enabled:
        return title, True, "off; polling does the work"
    if not context.environ.get(kind.webhook_secret):
        return title, False, f"Set {kind.webhook_secret} to the webhook's secret, or turn {setting} off."
    if hook.misses_closes:
        return title, False, f"Add `issues` to {setting}.events, or closes wait for a poll."
    return title, True, f"on {hook.host}:{hook.port}{kind.webhook_path}"
