"""The two images, built from the code that is running: a checkout or an installed package alike.

What a task function brings is a layer on top of the node image, since no swarm config or ConfigMap holds a model.
"""

import hashlib
import io
import re
import sys
import tarfile
from collections.abc import Callable
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Literal

import docker
from docker.errors import ImageNotFound

from edgeledger.deploy.bundle import Bundle
from edgeledger.deploy.engines.daemon import command, is_snap
from edgeledger.deploy.settings import setting

Kind = Literal["node", "controller"]
KINDS: tuple[Kind, ...] = ("node", "controller")

FOLDERS = ("proto", "scenario", "ledger", "model", "runtime", "twin", "node", "controller", "deploy", "experiment")
GPU_EXTRA = "numba-cuda[cu13]>=0.30; sys_platform == 'linux'"
_ALL = re.compile(r"\S")
_STEPS = re.compile(r"^(Step \d+/\d+ : (RUN|COPY)|#\d+ \[ ?\d+/\d+\])|Downloading \S+ \([\d.]+ [MG]B\)")
"""The classic builder's and BuildKit's lines for a step that does work, and pip's for a large download."""
_BASES = {"node": "PYTHON_IMAGE", "controller": "TORCH_IMAGE"}


def build_arguments(kind: Kind, gpu: bool, read: Callable[[str], str]) -> dict[str, str]:
    arguments = {
        "ROLE": kind,
        "BASE": read(_BASES[kind]),
        "PIP_INDEX_URL": read("PIP_INDEX"),
        "VERSION": version("edgeledger"),
    }
    if kind == "controller":
        # PyPI's own build of PyTorch is the one for CUDA.
        arguments["TORCH_INDEX"] = read("PIP_INDEX" if gpu else "TORCH_INDEX")
        arguments["EXTRA"] = GPU_EXTRA if gpu else ""
    return arguments


def _arguments_as_set(kind: Kind) -> dict[str, str]:
    return build_arguments(kind, setting("GPU") == "on", setting)


def name_of(kind: Kind, bundle: Bundle | None = None) -> str:
    """Its tag is a digest of what goes into the image, so that it is built once and is never stale."""
    described = repr(_arguments_as_set(kind))
    if bundle and kind == "node":
        described += bundle.digest
    return f"edgeledger-{kind}:{hashlib.sha256(_context() + described.encode()).hexdigest()[:12]}"


def built(client: docker.DockerClient, kind: Kind, show_all: bool = False, bundle: Bundle | None = None) -> str:
    """The image's name. A build shows each of its steps, or all that Docker says."""
    if kind == "node" and is_snap(client):
        _try_confinement(client)
    name = name_of(kind, bundle)
    if client.images.list(name):
        return name
    if bundle and kind == "node":
        arguments = {"BASE": built(client, kind, show_all), "PIP_INDEX_URL": setting("PIP_INDEX")}
        print(f"Building {name}, with the task function's files and packages.", file=sys.stderr)
        _build(name, "Dockerfile", arguments, _layer_context(bundle), show_all)
    else:
        fetch(client, _BASES[kind])
        print(f"Building {name}. The first build takes minutes.", file=sys.stderr)
        _build(name, "deploy/Dockerfile", _arguments_as_set(kind), _context(), show_all)
    return name


def _build(name: str, dockerfile: str, arguments: dict[str, str], context: bytes, show_all: bool) -> None:
    options = [f"--build-arg={key}={value}" for key, value in arguments.items()]
    options += [f"--network={setting('BUILD_NETWORK')}", "--force-rm", f"--file={dockerfile}", f"--tag={name}"]
    advice = "If it cannot reach a package index, see EDGELEDGER_BUILD_NETWORK and EDGELEDGER_PIP_INDEX."
    command(["build", *options, "-"], f"Building {name} failed. {advice}", context, _ALL if show_all else _STEPS)


def in_registry(name: str) -> str:
    """The name by which other hosts pull one of our images, if there is a registry."""
    return f"{setting('REGISTRY')}/{name}" if setting("REGISTRY") else name


def push(name: str) -> str:
    """Returns its name in the registry."""
    print(f"Pushing {in_registry(name)}.", file=sys.stderr)
    command(["tag", name, in_registry(name)], "EDGELEDGER_REGISTRY is not a registry's name.")
    command(["push", in_registry(name)], f"{name} could not be pushed to {setting('REGISTRY')}.")
    return in_registry(name)


def fetch(client: docker.DockerClient, variable: str) -> None:
    """Pull the image that a setting names, if the engine lacks it."""
    name = setting(variable)
    try:
        client.images.get(name)
    except ImageNotFound:
        without = ", or start without Grafana by EDGELEDGER_GRAFANA=off" if variable == "GRAFANA_IMAGE" else ""
        print(f"Pulling {name}.", file=sys.stderr)
        # The SDK's `pull` drops the reason when a download fails midway.
        advice = f"Name another in EDGELEDGER_{variable}{without}."
        command(["pull", name], f"The image {name} is not here and cannot be pulled. {advice}")


def _try_confinement(client: docker.DockerClient) -> None:
    """Find out before minutes of building whether this engine starts a container as confined as a testbed's."""
    fetch(client, "PYTHON_IMAGE")
    options = ["--rm", "--init", "--security-opt=no-new-privileges:true", "--network=none", "--entrypoint=true"]
    command(
        ["run", *options, setting("PYTHON_IMAGE")],
        "This Docker is the snap package, whose AppArmor profile refuses `init` and `no-new-privileges`. A testbed's "
        "containers use both. Install Docker from your distribution's or Docker's own packages, or use `--on local`.",
    )


def _context() -> bytes:
    """The package as a tar archive, the same bytes for the same source."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for folder in FOLDERS:
            root = Path(str(files(f"edgeledger.{folder}")))
            for file in sorted(root.rglob("*")):
                if file.is_file() and "__pycache__" not in file.relative_to(root).parts:
                    _add(archive, f"{folder}/{file.relative_to(root).as_posix()}", file.read_bytes())
    return buffer.getvalue()


def _layer_context(bundle: Bundle) -> bytes:
    buffer, folder = io.BytesIO(), tarfile.TarInfo("files")
    folder.type, folder.mode = tarfile.DIRTYPE, 0o755
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        _add(archive, "Dockerfile", files("edgeledger.deploy").joinpath("Dockerfile.layer").read_bytes())
        _add(archive, "requirements.txt", "\n".join(bundle.requirements).encode())
        archive.addfile(folder)
        for name, file in sorted(bundle.files.items()):
            _add(archive, f"files/{name}", file.read_bytes())
    return buffer.getvalue()


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))
