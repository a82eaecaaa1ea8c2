"""What `doctor` looks at on a fleet's coordinator."""

from collections.abc import Mapping

from the_loop import __version__
from the_loop.core.model.ports import Diagnosis
from the_loop.core.model.settings import Fleet, Settings, Temporal
from the_loop.errors import LoopError
from the_loop.fleet import protocol, roster, temporal
from the_loop.paths import StateDir
from the_loop.store.reader import Reader


async def diagnose(settings: Settings, environ: Mapping[str, str]) -> list[Diagnosis]:
    members = roster.members(Reader.open(StateDir(settings.state.root).database)).values()
    found = [await _server((settings.fleet or Fleet()).temporal, environ), *map(_worker, members)]
    for name, labels in protocol.labels_foreseen(settings).items():
        able = [one.name for one in members if one.takes(labels)]
        none = f"No ready worker has the labels {', '.join(sorted(labels))}. `the-loop workers add NAME` adds one."
        found.append((f"workers for {name}", bool(able), ", ".join(able) or none))
    return found


async def _server(server: Temporal, environ: Mapping[str, str]) -> Diagnosis:
    try:
        await temporal.connect(server, environ, "doctor")
    except LoopError as error:
        return "Temporal", False, str(error)
    return "Temporal", True, f"{server.address}, namespace {server.namespace}"


def _worker(member: roster.Member) -> Diagnosis:
    name, profile = f"worker {member.name}", member.profile
    if not (member.reachable and profile.machine):
        return name, False, f"It is {member.state}. Start `the-loop worker` on its machine."
    if profile.version != __version__:
        return name, False, f"It runs {profile.version}. Install {__version__} there."
    return name, True, f"{member.state}, {profile.places} places, {' '.join(profile.labels)}"
