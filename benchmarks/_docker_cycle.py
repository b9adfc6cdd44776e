"""Times a testbed's start and removal on Docker, and Compose's for as many containers that only sleep."""

import json
import subprocess
import time
from contextlib import contextmanager

from edgeledger.deploy import testbed
from edgeledger.deploy.engines import images
from edgeledger.deploy.engines.daemon import session
from edgeledger.scenario.loading.load import load_scenario


def compare(phase: str) -> dict:
    """`phase` is `start` or `down`. The images are built before anything is timed."""
    scenario, image = load_scenario("factory"), build_images()
    ours = _seconds(lambda: testbed.start(scenario, "docker"))[phase]
    baseline = _seconds(lambda: sleepers(image, len(scenario.nodes)))[phase]
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s"}


def build_images() -> str:
    """Returns the node image's name."""
    with session() as client:
        images.built(client, "controller")
        return images.built(client, "node")


def _seconds(context) -> dict[str, float]:
    began = time.perf_counter()
    with context():
        ready = time.perf_counter()
    return {"start": ready - began, "down": time.perf_counter() - ready}


@contextmanager
def sleepers(image: str, count: int):
    service = {"image": image, "init": True, "command": ["sleep", "600"]}
    project = {"name": f"sleepers-{time.time_ns()}", "services": {f"n{number}": service for number in range(count)}}

    def compose(*arguments: str) -> None:
        command = ["docker", "compose", "--progress=quiet", "--file=-", *arguments]
        subprocess.run(command, input=json.dumps(project), text=True, check=True)

    try:
        compose("up", "--wait")
        yield
    finally:
        compose("down")
