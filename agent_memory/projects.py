"""Gives each project folder a namespace of its own."""

import os

from agent_memory.errors import InvalidInputError

PREFIX = "project/"
MARKER = ".agent-memory-project"
"""An empty file of this name makes a folder a project, in a Git repository or outside any."""

_MAX_NAME_CHARS = 48


def project_namespace(folder: str | os.PathLike[str]) -> str:
    """Such as `project/shop-3f9a1c07d2b4`. It is the same from every subfolder and Git worktree."""
    from hashlib import blake2b

    home = _main_checkout(project_root(folder))
    name = "".join(char if char.isalnum() or char in "._-" else "-" for char in os.path.basename(home))
    return f"{PREFIX}{name[:_MAX_NAME_CHARS]}-{blake2b(os.fsencode(home), digest_size=6).hexdigest()}"


def project_root(folder: str | os.PathLike[str]) -> str:
    """The nearest folder, from this one up, that is a Git checkout or has the marker. Or else this one."""
    if not os.path.isdir(folder):
        raise InvalidInputError(f"the project folder {os.fspath(folder)!r} is not a folder")
    start = current = os.path.realpath(folder)
    # A home folder that is a repository of dotfiles must not join all the projects under it.
    ceilings = ("/", os.path.realpath(os.path.expanduser("~")))
    while current not in ceilings:
        if any(os.path.exists(os.path.join(current, name)) for name in (".git", MARKER)):
            return current
        current = os.path.dirname(current)
    return start


def _main_checkout(root: str) -> str:
    """A worktree's `.git` is a file that names a folder, whose `commondir` names the repository."""
    try:
        own = os.path.join(root, _line_of(os.path.join(root, ".git")).removeprefix("gitdir: "))
        repository = os.path.realpath(os.path.join(own, _line_of(os.path.join(own, "commondir"))))
    except (OSError, ValueError):
        return root
    return os.path.dirname(repository) if os.path.basename(repository) == ".git" else repository


def _line_of(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.readline(8192).rstrip(b"\r\n"))
