"""Reaching Docker: its SDK for inspection, logs and clean-up, and its command line for what only that can do."""

import re
import subprocess
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from tempfile import TemporaryFile

import docker
import requests
from docker.errors import DockerException

from edgeledger.deploy.errors import DeployError, with_last_lines

_CONNECTIONS = 32


class NoDocker(DeployError):
    """There is no engine to talk to."""


def connect() -> docker.DockerClient:
    try:
        return docker.from_env(max_pool_size=_CONNECTIONS)
    except DockerException as error:
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise NoDocker(
            f"Docker cannot be reached ({cause}). Install and start it, and check that `docker ps` works for this "
            "user; or use `--on local`, which needs no Docker."
        ) from error


@contextmanager
def session() -> Iterator[docker.DockerClient]:
    """A client whose failures come out as `DeployError`."""
    try:
        with closing(connect()) as client:
            yield client
    except (DockerException, requests.RequestException) as error:
        raise DeployError(f"Docker failed: {error}") from error


def is_snap(client: docker.DockerClient) -> bool:
    return str(client.info().get("DockerRootDir")).startswith("/var/snap/")


def command(arguments: Sequence[str], failure: str, stdin: bytes = b"", shown: re.Pattern[str] | None = None) -> None:
    """Run `docker ...`, and raise `failure` with the end of its output if it does not succeed.

    Lines that match `shown` are passed on as they come, with the time so far.
    """
    began, lines = time.monotonic(), []
    with TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        try:
            process = subprocess.Popen(
                ["docker", *arguments], stdin=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
            )
        except FileNotFoundError as error:
            raise NoDocker("There is no `docker` command on the PATH. Install Docker, or use `--on local`.") from error
    with process, ExitStack() as if_interrupted:
        if_interrupted.callback(process.kill)
        for line in process.stdout or ():
            lines.append(line)
            if shown and shown.search(line):
                print(f"{time.monotonic() - began:5.0f} s  {textwrap.shorten(line, 100)}", file=sys.stderr)
        if_interrupted.pop_all()
    if process.returncode:
        raise with_last_lines(f"{failure} Docker said:", "".join(lines))
