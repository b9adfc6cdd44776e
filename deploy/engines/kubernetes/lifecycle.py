"""Start, find and remove the testbed at one place."""

import base64
import json
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from edgeledger.deploy.compose import (
    COMPILED_VOLUME,
    LEDGER_LABEL,
    MONITOR_PORTS,
    PLUGINS_LABEL,
    SERVICE_LABEL,
    TESTBED_LABEL,
    ContainerPlan,
)
from edgeledger.deploy.engines import leftovers
from edgeledger.deploy.engines.containers import endpoints_and_urls, usual_port
from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.engines.kubernetes import forwarder, pods
from edgeledger.deploy.engines.kubernetes.cluster import Cluster
from edgeledger.deploy.engines.kubernetes.objects import SHARED_LABEL, objects, ports_of
from edgeledger.deploy.engines.kubernetes.place import Place
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.keys import identity_from
from edgeledger.deploy.settings import PATIENCE_S, folder_of
from edgeledger.runtime.identity import OPERATOR

_CLAIM = "PersistentVolumeClaim"
_CREATED = ("StatefulSet", "Service", "Secret", "ConfigMap", "NetworkPolicy", _CLAIM)


def check_access(place: Place) -> None:
    """What would otherwise show only as a node that never answers."""
    if not Cluster(place).may("get", "pods", "portforward"):
        raise DeployError(
            f"Kubernetes forbids the user of context {place.context} to get pods/portforward in the namespace "
            f"{place.namespace}. A testbed needs the role `edit` there. EDGELEDGER_NAMESPACE chooses another."
        )


def launch(place: Place, plan: ContainerPlan) -> Testbed:
    cluster, wanted = Cluster(place), objects(plan)
    claims = cluster.listed(_CLAIM, f"{TESTBED_LABEL}={place.testbed}") + cluster.listed(_CLAIM, SHARED_LABEL)
    kept = {claim["metadata"]["name"] for claim in claims}
    place.save()
    for document in wanted:
        if document["kind"] != _CLAIM or document["metadata"]["name"] not in kept:
            cluster.create(document)
    pods.wait_until_ready(cluster)
    testbed = find(place)
    assert testbed
    testbed.wait_until_healthy()
    return testbed


def find(place: Place) -> Testbed | None:
    """Whether we created its objects, or someone applied `edgeledger manifests`."""
    cluster = Cluster(place)
    services = list(pods.pods_of(cluster))
    if not services:
        return None
    secrets = cluster.listed("Secret", f"{TESTBED_LABEL}={place.testbed},{SERVICE_LABEL}={OPERATOR}")
    if not secrets:
        raise DeployError("Pods of a testbed are up, but its operator's Secret is gone. Run `edgeledger down`.")
    identity = identity_from({file: base64.b64decode(text) for file, text in secrets[0]["data"].items()})
    if missing := identity.members.keys() - set(services):
        raise DeployError(f"The testbed has lost the pods of {', '.join(sorted(missing))}. Run `edgeledger down`.")
    place.save()
    endpoints, urls = endpoints_and_urls(forwarder.forwarded(place.testbed) or _forward(place, services))
    return Testbed(
        engine="kubernetes",
        identity=identity,
        endpoints={node: endpoints[node] for node in identity.members},
        plugins=json.loads(secrets[0]["metadata"]["annotations"][PLUGINS_LABEL]),
        logs=partial(pods.logs, cluster),
        ended=partial(pods.ended, cluster),
        storage=f"the volumes {place.testbed}-ledger-NODE of the Kubernetes namespace {place.namespace}",
        prometheus_url=urls.get("prometheus_url"),
        grafana_url=urls.get("grafana_url"),
    )


def _forward(place: Place, services: list[str]) -> forwarder.PortTable:
    """Only the standing testbed's monitors take their usual ports."""
    wanted = {
        (service, port): usual_port(service) if service in MONITOR_PORTS and not place.owner else 0
        for service in services
        for port in ports_of(service).values()
    }
    return forwarder.start(place, wanted)


def remove(place: Place, keep_ledgers: bool) -> bool:
    """Delete what bears the testbed's label, and wait until it is gone. Returns whether there was anything."""
    forwarder.stop(place.testbed)
    cluster, ours = Cluster(place), f"{TESTBED_LABEL}={place.testbed}"
    unwanted = f"{ours},!{LEDGER_LABEL}" if keep_ledgers else ours
    found = [(kind, each["metadata"]["name"]) for kind in _CREATED for each in cluster.listed(kind, unwanted)]
    for kind, name in found:
        cluster.delete(kind, name)
    _wait_until_gone(cluster, unwanted)
    if keep_ledgers and cluster.listed(_CLAIM, ours):
        replace(place, is_up=False).save()
    else:
        place.note.unlink(missing_ok=True)
    return bool(found)


def remove_compiled(place: Place) -> None:
    """The volume that testbeds share, unless one is still up."""
    cluster = Cluster(place)
    if cluster.listed(_CLAIM, SHARED_LABEL) and not cluster.listed("StatefulSet", TESTBED_LABEL):
        cluster.delete(_CLAIM, COMPILED_VOLUME)
        _wait_until_gone(cluster, SHARED_LABEL)


def discard(place: Place) -> None:
    """Remove a testbed that was made for one command, but for ledgers that were not fetched."""
    if place.note.exists():
        remove(place, keep_ledgers=bool(leftovers.notes(folder_of(place.testbed))))
    leftovers.clear(folder_of(place.testbed))


def _wait_until_gone(cluster: Cluster, labels: str) -> None:
    """Until then their names cannot be used again."""
    deadline = time.monotonic() + PATIENCE_S
    while left := cluster.listed("Pod", labels) or cluster.listed(_CLAIM, labels):
        if time.monotonic() > deadline:
            raise DeployError(f"Kubernetes has yet to delete {left[0]['metadata']['name']}. Is its host down?")
        time.sleep(0.25)


if __name__ == "__main__":
    discard(Place.load(Path(sys.argv[1])))
