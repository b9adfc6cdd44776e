"""The `kubernetes` engine: the same containers as pods. Its client is slow to load, so it loads on first use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import psutil

from edgeledger.deploy.compose import ContainerPlan
from edgeledger.deploy.engines import images, leftovers
from edgeledger.deploy.engines.containers import monitor_images, new_transient
from edgeledger.deploy.engines.daemon import NoDocker, session
from edgeledger.deploy.engines.handle import Testbed
from edgeledger.deploy.engines.kubernetes.place import Place, noted_places
from edgeledger.deploy.settings import folder_of, setting
from edgeledger.deploy.topology import Topology


@dataclass
class KubernetesEngine:
    is_asked_for: bool
    """Otherwise it calls only the clusters in which this user has put a testbed, and never the kubeconfig's current."""
    name: str = "kubernetes"

    def check(self, topology: Topology) -> None:
        from edgeledger.deploy.engines.kubernetes import cluster, lifecycle

        lifecycle.check_access(cluster.current_place(setting("TESTBED")))

    @contextmanager
    def transient(self, topology: Topology) -> Iterator[Testbed]:
        from edgeledger.deploy.engines.kubernetes import cluster, lifecycle

        _publish_images(topology)
        place = replace(cluster.current_place(new_transient()), owner=os.getpid())
        with leftovers.owned(folder_of(place.testbed), lifecycle.__name__, str(place.note)):
            try:
                testbed = lifecycle.launch(place, plan_of(place.testbed, topology))
                yield replace(testbed, own_folder=folder_of(place.testbed))
            finally:
                lifecycle.discard(place)

    def launch(self, testbed: str, topology: Topology) -> Testbed:
        from edgeledger.deploy.engines.kubernetes import cluster, lifecycle

        _publish_images(topology)
        return lifecycle.launch(cluster.current_place(testbed), plan_of(testbed, topology))

    def find(self, testbed: str) -> Testbed | None:
        for place in self._places(testbed):
            from edgeledger.deploy.engines.kubernetes import lifecycle

            if place.is_up and (found := lifecycle.find(place)):
                return found
        return None

    def remove(self, testbed: str, keep_ledgers: bool) -> bool:
        orphans = [place for place in noted_places() if place.owner and not psutil.pid_exists(place.owner)]
        removed = False
        for place in [*orphans, *self._places(testbed)]:
            from edgeledger.deploy.engines.kubernetes import lifecycle

            # Runs that were started under another `EDGELEDGER_TESTBED` always keep their ledgers.
            keep = keep_ledgers or not (place.testbed == testbed or leftovers.is_for_one_command(place.testbed))
            if place.is_up or not keep:
                removed |= lifecycle.remove(place, keep)
            if not keep:
                lifecycle.remove_compiled(place)
        return removed

    def _places(self, testbed: str) -> list[Place]:
        places = {place.note: place for place in noted_places() if place.testbed == testbed}
        if self.is_asked_for:
            from edgeledger.deploy.engines.kubernetes import cluster

            current = cluster.current_place(testbed)
            places[current.note] = current
        return list(places.values())


def plan_of(testbed: str, topology: Topology) -> ContainerPlan:
    """It publishes no port."""
    ours = {kind: images.in_registry(images.name_of(kind, topology.bundle)) for kind in images.KINDS}
    return ContainerPlan(testbed, topology, monitor_images() | ours, ports={}, gpu=setting("GPU") == "on")


def _publish_images(topology: Topology) -> None:
    """Without a registry the user loads them into the cluster, and without Docker someone else has pushed them."""
    if setting("REGISTRY"):
        with suppress(NoDocker), session() as client:
            for kind in images.KINDS:
                images.push(images.built(client, kind, bundle=topology.bundle))
