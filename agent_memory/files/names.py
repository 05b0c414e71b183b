"""Readable file names for keys, which are safe and distinct on Linux, macOS and Windows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from agent_memory.store.audiences import Audience

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³])(?= *(?:\.|$))", re.IGNORECASE)
_EXTENSION = re.compile(r"\.(?:md|markdown)$", re.IGNORECASE)
_SPACE_FOLDER = re.compile(r"\((?:namespace|team|private to) .*\)", re.IGNORECASE)
_MAX_NAME_BYTES = 240
_MAX_FOLDERS_BYTES = 300


def is_markdown(name: str) -> bool:
    return bool(_EXTENSION.search(name))


def is_space_folder(name: str) -> bool:
    """Whether export gives such a name to the folder of a namespace or an audience."""
    return bool(_SPACE_FOLDER.match(name))


def is_inside(path: str) -> bool:
    """Whether a relative path stays in its folder, and out of the hidden ones."""
    return "\0" not in path and all(name and name[0] != "." for name in path.split("/"))


def composed(path: str) -> str:
    """macOS may decompose the accents of a name that people type composed."""
    return unicodedata.normalize("NFC", path)


def joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def namespace_label(namespace: str) -> str:
    return f"(namespace {_safe(namespace, 80)})"


def audience_label(audience: Audience, team_name: str | None) -> str:
    if audience.visibility == "team":
        return f"(team {_safe(team_name or str(audience.team), 80)})"
    return f"(private to {_safe(audience.agent or 'the overseer', 80)})"


def natural_path(key: str) -> str:
    """The key itself, with `.md`, wherever every system allows that."""
    *segments, last = key.split("/")
    folders, size_bytes = [], 0
    for segment in filter(None, segments):
        name = _safe(segment, _MAX_FOLDERS_BYTES // 2)
        name = name[:-1] + "_" if name[-1] in ". " else name  # Windows would drop it.
        # No folder may pass for a note, or for the folder of another audience.
        name = "_" * is_space_folder(name) + name + "_" * is_markdown(name)
        if (size_bytes := size_bytes + len(name.encode()) + 1) > _MAX_FOLDERS_BYTES:
            break
        folders.append(name)
    extension = last[-3:] if last[-3:].lower() == ".md" else ".md"
    return "/".join([*folders, _safe(_EXTENSION.sub("", last)) + extension])


class Names:
    """Hands out paths, none of which a case-blind disk takes for another."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._spellings: dict[str, str] = {}
        self._clashes = Counter[str]()
        for path in taken:
            while path and self._spellings.setdefault(_folded(path), path) is path:
                path = path.rpartition("/")[0]

    def claim(self, path: str, extension_chars: int = 0) -> str:
        """The path, or else one with a number before its extension."""
        folder, _, name = path.rpartition("/")
        wanted = chosen = joined(self._folder(folder), name)
        split = len(wanted) - extension_chars
        while (folded := _folded(chosen)) in self._spellings:
            self._clashes[clash := _folded(wanted)] += 1
            chosen = f"{wanted[:split]} ({self._clashes[clash] + 1}){wanted[split:]}"
        self._spellings[folded] = chosen
        return chosen

    def _folder(self, path: str) -> str:
        """Folders that differ only in case are one, spelled as it was first."""
        return path and (self._spellings.get(_folded(path)) or self.claim(path))


def _safe(name: str, max_bytes: int = _MAX_NAME_BYTES) -> str:
    name = _FORBIDDEN.sub("_", composed(name))
    if not name.isprintable():  # APFS refuses code points that are not assigned.
        name = "".join("_" if unicodedata.category(char) in ("Cc", "Cn") else char for char in name)
    name = name.encode()[:max_bytes].decode(errors="ignore")
    name = "_" + name[1:] if name[:1] in ("", ".") else name
    return "_" + name if _DEVICE.match(name) else name


def _folded(path: str) -> str:
    """NTFS compares in upper case, APFS folded and decomposed, and HFS+ also ignores invisible characters."""
    if path.isascii():
        return path.lower()
    visible = "".join(char for char in path if unicodedata.category(char) != "Cf")
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", visible).upper().casefold())
