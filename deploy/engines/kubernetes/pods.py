"""What the state of a testbed's pods means: running, on its way, or stuck for a reason."""

import time

from edgeledger.deploy.compose import SERVICE_LABEL, TESTBED_LABEL, Document
from edgeledger.deploy.engines.handle import Ending, is_own_fault
from edgeledger.deploy.engines.kubernetes.cluster import Cluster
from edgeledger.deploy.engines.kubernetes.objects import object_name, pod_name
from edgeledger.deploy.errors import DeployError, failed_to_start
from edgeledger.deploy.settings import PATIENCE_S

_NO_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName")
_IMAGE_ADVICE = (
    "Our two images come from `edgeledger build SCENARIO`: load them into the cluster, or set EDGELEDGER_REGISTRY. "
    "EDGELEDGER_PROMETHEUS_IMAGE and EDGELEDGER_GRAFANA_IMAGE name the others."
)
_SCHEDULING_S = 10.0
"""How long a pod may have no host, or a StatefulSet no pod, before that is taken to last."""


def pods_of(cluster: Cluster) -> dict[str, Document | None]:
    """The pod of each service, or None while it has none."""
    ours = f"{TESTBED_LABEL}={cluster.place.testbed}"
    pods = {pod["metadata"]["labels"][SERVICE_LABEL]: pod for pod in cluster.listed("Pod", ours)}
    services = (each["metadata"]["labels"][SERVICE_LABEL] for each in cluster.listed("StatefulSet", ours))
    return {service: pods.get(service) for service in services}


def ended(cluster: Cluster) -> dict[str, Ending]:
    return {service: ending for service, pod in pods_of(cluster).items() if (ending := _ending(pod))}


def logs(cluster: Cluster, service: str) -> str:
    """With those of the container before, if that one ended."""
    name, pod = pod_name(cluster.place.testbed, service), pods_of(cluster).get(service)
    container = _container(pod)
    has_run_again = container.get("restartCount") and "waiting" not in container["state"]
    return (cluster.log(name, previous=True) if has_run_again else "") + cluster.log(name, previous=False)


def wait_until_ready(cluster: Cluster) -> None:
    """A pod that will not start by waiting is reported at once, with the cluster's own reason."""
    began = time.monotonic()
    while waiting := {service: pod for service, pod in pods_of(cluster).items() if not _container(pod).get("ready")}:
        waited_s = time.monotonic() - began
        for service, pod in waiting.items():
            _refuse_if_stuck(cluster, service, pod, waited_s)
        if waited_s > PATIENCE_S:
            service, pod = next(iter(waiting.items()))
            state = _unschedulable(pod) or _warning(cluster, service) or "it gave no reason"
            raise failed_to_start(service, f"not ready within {PATIENCE_S:.0f} s: {state}", logs(cluster, service))
        time.sleep(0.5)


def _refuse_if_stuck(cluster: Cluster, service: str, pod: Document | None, waited_s: float) -> None:
    container = _container(pod)
    waiting = container.get("state", {}).get("waiting", {})
    if waiting.get("reason") in _NO_IMAGE:
        raise DeployError(
            f"The image {container['image']} of {service} cannot be pulled: {waiting['message']}. {_IMAGE_ADVICE}"
        )
    if (ending := _ending(pod)) and ending.own_fault:
        raise failed_to_start(service, ending.how, logs(cluster, service))
    if waited_s < _SCHEDULING_S:
        return
    # A volume that is being made keeps its pod unscheduled for as long as that takes.
    if (reason := _unschedulable(pod)) and "unbound immediate" not in reason:
        raise DeployError(
            f"The pod of {service} cannot be scheduled: {reason} Check its `host`, and the cluster's room."
        )
    if pod is None and (reason := _warning(cluster, service)):
        raise DeployError(f"The pod of {service} cannot be created: {reason}")


def _container(pod: Document | None) -> Document:
    """The state of our container, or nothing before it has one."""
    statuses = pod["status"].get("containerStatuses", []) if pod else []
    return next((status for status in statuses if status["name"] == "main"), {})


def _ending(pod: Document | None) -> Ending | None:
    container = _container(pod)
    if container.get("ready"):
        return None
    # A container that failed is started again at once, so its failure may show only as its last state.
    last = container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated")
    if pod and last and "deletionTimestamp" not in pod["metadata"]:
        how = f"its container exited with status {last['exitCode']} ({last.get('reason', 'no reason given')})"
        return Ending(how, is_own_fault(last["exitCode"]), returns=True)
    if "running" in container.get("state", {}):
        return None
    return Ending(_unschedulable(pod) or "its pod is not running", own_fault=False, returns=True)


def _unschedulable(pod: Document | None) -> str:
    conditions = pod["status"].get("conditions", []) if pod else []
    return next((str(each["message"]) for each in conditions if each.get("reason") == "Unschedulable"), "")


def _warning(cluster: Cluster, service: str) -> str:
    """The cluster's latest complaint about a service's pod or StatefulSet."""
    names = (object_name(cluster.place.testbed, service), pod_name(cluster.place.testbed, service))
    events = [e for e in cluster.listed("Event") if e["type"] == "Warning" and e["involvedObject"].get("name") in names]
    return str(events[-1]["message"]) if events else ""
