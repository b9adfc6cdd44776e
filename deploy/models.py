"""Finds a task function's model. A download happens here, in the user's process, and never in a node."""

from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from edgeledger.deploy.errors import DeployError
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.inputs import files_under

_KEY = "workload.function.model"


def is_on_hub(model: str) -> bool:
    """The loader has made a folder's path absolute."""
    return not Path(model).is_absolute()


def model_files(model: str, patterns: tuple[str, ...]) -> dict[str, Path]:
    """Those that match a pattern, or all if there is none, by their path within the model."""
    folder = _download(model, patterns) if is_on_hub(model) else Path(model)
    if not (folder.is_dir() or is_on_hub(model)):
        raise BadInput(f"{_KEY}: there is no folder {folder}")
    files = {file.relative_to(folder).as_posix(): file for file in files_under(folder) if file.is_file()}
    taken = {name: file for name, file in files.items() if any(fnmatch(name, each) for each in patterns or "*")}
    if not taken:
        raise BadInput(f"{_KEY}: {model} has no file that matches {', '.join(patterns or '*')}; see {_KEY}_files")
    return taken


@cache
def _download(model: str, patterns: tuple[str, ...]) -> Path:
    """The client keeps a cache, and uses it when the hub cannot be reached."""
    try:
        from huggingface_hub import snapshot_download
        from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError
    except ImportError:
        raise BadInput(
            f"{_KEY}: downloading {model} needs an extra. Run: pip install 'edgeledger[inference]'"
        ) from None
    name, _, revision = model.partition("@")
    try:
        return Path(snapshot_download(name, revision=revision or None, allow_patterns=list(patterns) or None))
    except (RepositoryNotFoundError, RevisionNotFoundError):
        problem = f"{model} is no folder here, and Hugging Face has no such model that you may read"
        raise BadInput(f"{_KEY}: {problem}; check the name, or log in with `hf auth login`") from None
    except Exception as error:  # The client passes on whatever its HTTP library raises.
        cause = f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
        raise DeployError(
            f"{model} could not be downloaded from Hugging Face ({cause}). "
            f"Check the network and the name, or give a folder that holds the model: --set {_KEY}=FOLDER"
        ) from None
