"""Finds the files of a local model, and downloads them if need be."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from agent_memory.errors import ModelError

if TYPE_CHECKING:
    from agent_memory.models.transformer import Bert

T = TypeVar("T")

SAFETENSORS = ("model.safetensors", "config.json", "tokenizer.json")


class Source(NamedTuple):
    noun: str
    repository: str
    """On the Hugging Face hub."""
    names: tuple[str, ...]
    folder_variable: str
    remedy: str
    """Where else a folder can be named, and what works without the model."""

    @property
    def advice(self) -> str:
        return (
            f"Put {' and '.join(self.names)} from the Hugging Face repository {self.repository} in a folder, "
            f"and name it in {self.folder_variable} or {self.remedy}"
        )

    def locate(self, folder: str | Path | None) -> list[Path]:
        """Uses the network only when no folder is named and the files are not in the hub's cache."""
        if folder := folder or os.environ.get(self.folder_variable):
            return [self._in_folder(Path(folder).expanduser(), name) for name in self.names]
        return [self._cached(name) or self._download(name) for name in self.names]

    def failure(self, what: str, error: Exception) -> ModelError:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        return ModelError(f"the {self.noun} {what}: {cause}. {self.advice}")

    def _in_folder(self, folder: Path, name: str) -> Path:
        for path in (folder / name, folder / Path(name).name):
            if os.path.isfile(path):
                return path
        raise ModelError(f"the {self.noun}'s folder {folder} has no {name}. {self.advice}")

    def _cached(self, name: str) -> Path | None:
        """Follows the cache's documented layout, since the hub's client takes 0.3 s to import."""
        from huggingface_hub.constants import HF_HUB_CACHE

        repository = Path(HF_HUB_CACHE, "models--" + self.repository.replace("/", "--"))
        try:
            path = repository / "snapshots" / (repository / "refs" / "main").read_text().strip() / name
            return path if path.is_file() else None
        except (OSError, ValueError):
            return None

    def _download(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repository, name))
        except Exception as error:  # The client lets its HTTP library's errors through.
            raise self.failure("could not be downloaded", error) from error


class Loader(Generic[T]):
    """Loads a model once, on first use. `load` takes the source's files in order."""

    def __init__(self, source: Source, folder: str | Path | None, load: Callable[..., T]) -> None:
        self._source, self._folder, self._load = source, folder, load
        self._model: T | None = None
        self._locks: dict[int, threading.Lock] = {}  # By process: a fork may copy a lock that is held.

    def get(self) -> T:
        if self._model is not None:
            return self._model
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self._model is None:
                files = self._source.locate(self._folder)
                try:
                    self._model = self._load(*files)
                except Exception as error:  # The libraries have no base class for their errors.
                    raise self._source.failure(f"in {files[-1].parent} could not be loaded", error) from error
            return self._model


def load_bert(*files: Path) -> "Bert":
    from agent_memory.models.transformer import Bert

    return Bert(*files)
