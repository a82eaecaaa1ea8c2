"""What a checkout takes from the user's git config, so that it is like a fresh clone of theirs."""

import os
import re
import sys
from pathlib import Path

from the_loop.gitconfig import UserConfig
from the_loop.host.workspace.bare import ignores_case

# These decide whether a file has changed, and run nothing.
COMPARING = r"core\.(autocrlf|eol|checkroundtripencoding|symlinks|filemode|ignorecase|precomposeunicode)"
FILTERS = r"filter\.(?!lfs\.).+\.(clean|smudge|process|required)"
_FOR_THE_AGENT = (
    r"core\.(safecrlf|whitespace|quotepath|commentchar|abbrev)|merge\.(conflictstyle|renormalize|.+\.(driver|recursive))"
    r"|diff\.(algorithm|.+\.(textconv|xfuncname|wordregex|binary))|pull\.(rebase|ff)|rerere\.enabled|apply\.whitespace"
)
# Such a command needs a key, or may hold one.
_ENCRYPTING = re.compile(r"crypt|openssl|gpg|sops|\bage\b|vault|secret|passw|token|key", re.IGNORECASE)


class InheritedConfig:
    def __init__(self, user: UserConfig, git_dir: Path) -> None:
        """`git_dir` is any on the same disk as the checkout."""
        self.ignore = user.file("core.excludesfile", "ignore")
        self.attributes = user.file("core.attributesfile", "attributes")
        self.comparing = {
            "core.autocrlf": "false",
            "core.eol": "native",
            "core.symlinks": "true",
            **user.matching(COMPARING),
            # `git init` finds these out, whatever the user has set.
            "core.filemode": "false" if os.access(git_dir / "config", os.X_OK) else "true",
            "core.ignorecase": "true" if ignores_case(git_dir) else "false",
            "core.precomposeunicode": "true" if sys.platform == "darwin" else "false",
        }
        self.filters = _without_keys(user.matching(FILTERS))
        self.for_the_agent = _without_keys(user.matching(_FOR_THE_AGENT))


def _without_keys(settings: dict[str, str]) -> dict[str, str]:
    unsafe = {key.rpartition(".")[0] for key, value in settings.items() if _ENCRYPTING.search(f"{key} {value}")}
    return {key: value for key, value in settings.items() if key.rpartition(".")[0] not in unsafe}
