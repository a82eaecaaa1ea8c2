"""The `git` that an agent finds first, which has its commits say who asked for them and that an agent wrote them.

A hook would do as well, but a project's own hooks, such as husky's, take the place of any other.
"""

import os
import shlex
import shutil
from pathlib import Path

from the_loop.host import safe_fs

_SCRIPT = """#!/bin/sh
git={git}
verb= skip= place=.
for word; do
    case $skip:$word in
        -C:*) case $word in /*) place=$word ;; *) place=$place/$word ;; esac; skip= ;;
        -c:*) skip= ;;
        :-C | :-c) skip=$word ;;
        :-*) ;;
        *) verb=$word; break ;;
    esac
done
[ "$verb" = commit ] || exec "$git" "$@"
added=
for word; do
    shift
    set -- "$@" "$word"
    [ "$word" = commit ] && [ -z "$added" ] || continue
    added=1
    for number in 0 1; do
        line=$("$git" -C "$place" config --local the-loop.trailer$number 2>/dev/null) && set -- "$@" --trailer "$line"
    done
done
exec "$git" -c trailer.ifExists=addIfDifferent "$@"
"""


def install(launch: Path, search: str) -> str:
    """Returns the search path with it in front."""
    if not (git := shutil.which("git", path=search)):
        return search
    safe_fs.write(launch, "bin/git", os.fsencode(_SCRIPT.format(git=shlex.quote(git))))
    (launch / "bin/git").chmod(0o755)
    first, _, rest = search.partition(os.pathsep)
    return os.pathsep.join([first, str(launch / "bin"), rest])
