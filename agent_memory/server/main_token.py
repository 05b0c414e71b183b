"""The unlimited token that a server starts with: from the environment, or from a file that it makes once."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from agent_memory.errors import InvalidInputError
from agent_memory.server.tokens import new_token

TOKEN_VARIABLE = "AGENT_MEMORY_TOKEN"
_FORM = re.compile(r"[!-~]{16,512}")


def main_token(file: Path) -> tuple[str, str]:
    """The token, and where its owner finds it."""
    if (token := os.environ.get(TOKEN_VARIABLE)) is not None:
        check_token(token, TOKEN_VARIABLE)
        return token, TOKEN_VARIABLE
    if not file.exists():
        _create(file)
    with file.open(encoding="latin-1") as opened:
        if os.fstat(opened.fileno()).st_mode & 0o077:
            raise InvalidInputError(
                f"other users can reach {file}. Delete it for a new token, or `chmod 600` it."
            )
        token = opened.read(1024).strip()
    check_token(token, f"the token in {file}")
    return token, str(file)


def check_token(token: str, name: str) -> None:
    if not _FORM.fullmatch(token):
        raise InvalidInputError(f"{name} must be 16 to 512 printable ASCII characters, with no space")


def _create(file: Path) -> None:
    """It appears whole and owner-only. Of two servers that start at once, both take the first one's."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        print(new_token(), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, file)
