"""The files under /memories, each as a key. A directory exists for as long as it holds a file."""

import posixpath
from collections.abc import Callable, Iterator

from agent_memory.errors import InvalidInputError
from agent_memory.facade.records import Change, Cursor, Records
from agent_memory.store.keys import MAX_KEY_BYTES, check_key, check_text

ROOT = "/memories"

# A file's own front matter follows this as plain text, so it can set no reminder and make nothing fade.
_HEADER = "---\nmemory_tool: true\n---\n"


class Files:
    def __init__(self, records: Records, folder: str) -> None:
        self._records, self._folder = records, folder

    def read(self, path: str) -> str | None:
        """None for a directory."""
        key = self._key(path)
        if self._is_root(key):
            return None
        if (text := self._records.get(key)) is not None:
            return text.removeprefix(_HEADER)
        if not self._records.holds(key + "/"):
            raise _missing(path)
        return None

    def tree(self, path: str, depth: int) -> Iterator[tuple[str, str | None]]:
        """The paths below it that are not hidden, in order, each with what `read` gives."""
        folder = self._key(path) + "/"
        for name, text in sorted(Cursor(self._records, folder).listing(folder), key=lambda entry: entry[0]):
            if name and not name.startswith("."):
                inner = f"{ROOT}/{folder[len(self._folder) :]}{name}"
                yield inner, text and text.removeprefix(_HEADER)
                if text is None and depth > 1:
                    yield from self.tree(inner, depth - 1)

    def create(self, path: str, text: str) -> None:
        def add(change: Change) -> None:
            self._reshaping(change)
            change.put(self._vacant(change, path), _HEADER + text)

        self._records.change(add)

    def edit(self, path: str, edited: Callable[[str], str]) -> str:
        """Returns the new text. `edited` runs again if another writer came first."""
        key = self._key(path)

        def rewrite(change: Change) -> str:
            if self._is_root(key) or (text := change.get(key)) is None:
                is_directory = self._is_root(key) or self._records.holds(key + "/")
                raise InvalidInputError(f"{path} is a directory") if is_directory else _missing(path)
            change.put(key, _HEADER + (text := edited(text.removeprefix(_HEADER))))
            return text

        return self._records.change(rewrite)

    def delete(self, path: str) -> None:
        self._records.change(lambda change: self._take(change, path))

    def rename(self, old_path: str, new_path: str) -> None:
        def move(change: Change) -> None:
            taken = self._take(change, old_path)
            old, new = self._key(old_path), self._vacant(change, new_path)
            if new.startswith(old + "/"):
                raise InvalidInputError(f"{old_path} cannot be moved into itself")
            for key, text in taken.items():
                change.put(new + key[len(old) :], text)

        self._records.change(move)

    def clear(self) -> None:
        def remove(change: Change) -> None:
            self._reshaping(change)
            for key, _ in self._records.scan(self._folder):
                change.delete(key)

        self._records.change(remove)

    def _take(self, change: Change, path: str) -> dict[str, str]:
        """Deletes a file, or all in a directory, and returns their records."""
        if self._is_root(top := self._key(path)):
            raise InvalidInputError(f"{ROOT} itself cannot be deleted or renamed")
        self._reshaping(change)
        keys = [top, *(key for key, _ in self._records.scan(top + "/"))]
        if not (taken := {key: text for key in keys if (text := change.get(key)) is not None}):
            raise _missing(path)
        for key in taken:
            change.delete(key)
        return taken

    def _vacant(self, change: Change, path: str) -> str:
        key = self._key(path)
        if self._is_root(key) or change.get(key) is not None or self._records.holds(key + "/"):
            raise InvalidInputError(f"{path} already exists")
        above = key
        while not self._is_root(above := above.rpartition("/")[0]):
            if self._records.get(above) is not None:
                raise InvalidInputError(f"{ROOT}/{above[len(self._folder) :]} is a file, not a directory")
        return key

    def _reshaping(self, change: Change) -> None:
        """Changes to the tree take turns, or a path could become both a file and a directory."""
        change.note(self._folder)
        change.set_note(self._folder, "")

    def _key(self, path: str) -> str:
        check_text(path, "the path", MAX_KEY_BYTES)
        inner = posixpath.normpath(path.removeprefix(ROOT).lstrip("/"))
        if not f"{path}/".startswith(f"{ROOT}/") or f"{inner}/".startswith("../"):
            raise InvalidInputError(f"the path must lie under {ROOT}, and {path!r} does not")
        check_key(key := self._folder[:-1] if inner == "." else self._folder + inner, "the path")
        return key

    def _is_root(self, key: str) -> bool:
        return len(key) < len(self._folder)


def _missing(path: str) -> InvalidInputError:
    return InvalidInputError(f"{path} does not exist. View {ROOT} to see what does.")
