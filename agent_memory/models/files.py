"""Finds the files of the local embedding model, and downloads them if need be."""

import os
from pathlib import Path
from typing import NamedTuple

from agent_memory.errors import ModelError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FOLDER_VARIABLE = "AGENT_MEMORY_MODEL_DIR"

_NETWORK, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
ADVICE = (
    f"Put {_TOKENIZER} and {_NETWORK} from the Hugging Face repository {REPOSITORY} in a folder, and name "
    f"it in {FOLDER_VARIABLE} or config.search.model_dir. Everything but search works without the model."
)


class ModelFiles(NamedTuple):
    network: Path
    tokenizer: Path


def locate(folder: str | Path | None) -> ModelFiles:
    """Uses the network only when no folder is named and the files are not in the hub's cache."""
    if folder := folder or os.environ.get(FOLDER_VARIABLE):
        folder = Path(folder).expanduser()
        return ModelFiles(_in_folder(folder, _NETWORK), _in_folder(folder, _TOKENIZER))
    return ModelFiles(_cached(_NETWORK) or _download(_NETWORK), _cached(_TOKENIZER) or _download(_TOKENIZER))


def _in_folder(folder: Path, name: str) -> Path:
    for path in (folder / name, folder / Path(name).name):
        if os.path.isfile(path):
            return path
    raise ModelError(f"the embedding model's folder {folder} has no {name}. {ADVICE}")


def _cached(name: str) -> Path | None:
    """Follows the cache's documented layout, since importing the hub's client takes a third of a second."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "models--" + REPOSITORY.replace("/", "--"))
    try:
        path = repository / "snapshots" / (repository / "refs" / "main").read_text().strip() / name
        return path if path.is_file() else None
    except (OSError, ValueError):
        return None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, name))
    except Exception as error:  # The client lets its HTTP library's errors through.
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"the embedding model could not be downloaded: {cause}. {ADVICE}") from error
