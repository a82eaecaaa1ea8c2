"""What `doctor` looks at on a fleet's coordinator."""

from collections.abc import Mapping

from the_loop import __version__
from the_loop.core.settings import Fleet, Settings
from the_loop.errors import LoopError
from the_loop.fleet import protocol, roster, temporal
from the_loop.paths import StateDir
from the_loop.store.reader import Reader


async def diagnose(settings: Settings, environ: Mapping[str, str]) -> list[tuple[str, bool, str]]:
    """For each thing that a fleet needs: its name, whether it is in order, and what was found or how to fix it."""
    server = (settings.fleet or Fleet()).temporal
    try:
        await temporal.connect(server, environ, "doctor")
        found = [("Temporal", True, f"{server.address}, namespace {server.namespace}")]
    except LoopError as error:
        found = [("Temporal", False, str(error))]
    members = roster.members(Reader.open(StateDir(settings.state.root).database))
    for name, member in members.items():
        profile = member.profile
        if not (member.reachable and profile.machine):
            found.append((f"worker {name}", False, f"It is {member.state}. Start `the-loop worker` on its machine."))
        elif profile.version != __version__:
            found.append((f"worker {name}", False, f"It runs {profile.version}. Install {__version__} there."))
        else:
            found.append(
                (f"worker {name}", True, f"{member.state}, {profile.places} places, {' '.join(profile.labels)}")
            )
    for name in settings.github_repositories():
        labels = protocol.labels_of([settings.agent.harness or "claude", *settings.repository(name).worker_labels])
        able = [one.name for one in members.values() if one.takes(labels)]
        none = f"No ready worker has the labels {', '.join(sorted(labels))}. `the-loop workers add NAME` adds one."
        found.append((f"workers for {name}", bool(able), ", ".join(able) or none))
    return found
