"""Works out what edits would do to files, and then does all of it or none."""

import os
import stat
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from agent_memory.errors import ConflictError, InvalidInputError

MAX_FILE_BYTES = 4 * 1024 * 1024
_BOM = "\ufeff"


class Change(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None
    addition: str = ""
    """What goes into a file of the user's. A diff would show the secrets beside it."""

    @property
    def action(self) -> Literal["create", "update", "remove", "keep"]:
        if self.before == self.after:
            return "keep"
        return "create" if self.before is None else "remove" if self.after is None else "update"


def planned(path: Path, edit: Callable[[str], str], if_emptied: str = "") -> Change:
    """An emptied file is removed. One that is a link holds `if_emptied` instead, so that the link stays."""
    try:
        before = _read(path)
        whole = (before or b"").decode(errors="surrogateescape")  # Bytes of another encoding pass through.
        if "\0" in whole:
            raise ValueError("it is not UTF-8 text")
        text = whole.removeprefix(_BOM)
        if (edited := edit(text)) == text:
            return Change(path, before, before)
        if before is not None and not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR):
            raise ValueError("it is read-only")
    except (ValueError, RecursionError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InvalidInputError(f"cannot edit {path}: {cause}. Nothing was changed.") from None
    if not edited and not path.is_symlink():
        return Change(path, before, None)
    bom = _BOM * whole.startswith(_BOM)
    return Change(path, before, (bom + (edited or if_emptied)).encode(errors="surrogateescape"))


def carry_out(changes: Sequence[Change]) -> None:
    """Every new text is on disk before the first file is replaced, and each is replaced in one step."""
    changes = [change for change in changes if change.action != "keep"]
    targets = [change.path.resolve() for change in changes]
    with ExitStack() as cleanup:
        drafts = [
            None if change.after is None else _draft(target, change.after, cleanup)
            for change, target in zip(changes, targets, strict=True)
        ]
        for change in changes:
            if _read(change.path) != change.before:
                raise ConflictError(f"{change.path} has just been changed by another program. Try again.")
        for draft, target in zip(drafts, targets, strict=True):
            if draft:
                draft.replace(target)
            else:
                target.unlink()


def _read(path: Path) -> bytes | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a file")
    if status.st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES:,} bytes")
    return path.read_bytes()


def _draft(target: Path, data: bytes, cleanup: ExitStack) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.new")
    cleanup.callback(draft.unlink, missing_ok=True)
    old = target.stat() if target.exists() else None
    with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600 if old else 0o666)) as file:
        if old:
            with suppress(PermissionError):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return draft
