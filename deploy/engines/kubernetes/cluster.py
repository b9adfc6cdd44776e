"""Calls to a cluster through the official client, whose failures come out as `DeployError`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml
from kubernetes import client, config, stream
from kubernetes.client.exceptions import ApiException
from urllib3.exceptions import HTTPError

from edgeledger.deploy.compose import Document
from edgeledger.deploy.engines.kubernetes.place import Place
from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.settings import setting

_CALL_S = 15.0
# For each kind: the client's class, and what its methods call the kind.
_KINDS = {
    "StatefulSet": ("AppsV1Api", "stateful_set"),
    "NetworkPolicy": ("NetworkingV1Api", "network_policy"),
    "PersistentVolumeClaim": ("CoreV1Api", "persistent_volume_claim"),
    "ConfigMap": ("CoreV1Api", "config_map"),
    "Service": ("CoreV1Api", "service"),
    "Secret": ("CoreV1Api", "secret"),
    "Pod": ("CoreV1Api", "pod"),
    "Event": ("CoreV1Api", "event"),
}
_ADVICE = {
    HTTPStatus.UNAUTHORIZED: " Log in to the cluster again.",
    HTTPStatus.FORBIDDEN: " A testbed needs the role `edit` in its namespace, which EDGELEDGER_NAMESPACE chooses.",
}


def current_place(testbed: str) -> Place:
    """The kubeconfig's current context, and its namespace unless the user names another."""
    files = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    kubeconfig = os.pathsep.join(str(Path(file).expanduser().absolute()) for file in files if file)
    with _reading(kubeconfig):
        _, current = config.list_kube_config_contexts(kubeconfig)
    namespace = setting("NAMESPACE") or current["context"].get("namespace", "default")
    return Place(testbed, kubeconfig, current["name"], namespace)


@contextmanager
def _reading(kubeconfig: str, more: str = "") -> Iterator[None]:
    try:
        yield
    except (config.ConfigException, yaml.YAMLError) as error:
        advice = f"Check that `kubectl get pods` works, or set KUBECONFIG.{more}"
        raise DeployError(f"No Kubernetes cluster is set up in {kubeconfig} ({error}) {advice}") from error


class Cluster:
    """One namespace of one cluster. Objects are plain documents, as in a manifest."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._if_gone = f" If that cluster is gone for good, delete {place.note}." if place.note.exists() else ""
        self._settings = client.Configuration()
        with _reading(place.kubeconfig, self._if_gone):
            config.load_kube_config(place.kubeconfig, place.context, self._settings, persist_config=False)
        self._settings.retries = 0
        self._client = client.ApiClient(self._settings)

    def create(self, document: Document) -> None:
        self._call("create", document["kind"], document)

    def listed(self, kind: str, labels: str | None = None) -> list[Document]:
        """`labels` is a selector, such as `name=value`."""
        return list(json.loads(self._call("list", kind, label_selector=labels))["items"])

    def delete(self, kind: str, name: str) -> None:
        """One that is gone already is no error."""
        self._call("delete", kind, name=name, excused=HTTPStatus.NOT_FOUND)

    def log(self, pod: str, previous: bool) -> str:
        options: dict[str, Any] = {"previous": previous, "_preload_content": False, "_request_timeout": _CALL_S}
        try:
            reply: Any = client.CoreV1Api(self._client).read_namespaced_pod_log(pod, self.place.namespace, **options)
        except (ApiException, HTTPError) as error:
            return f"Its log cannot be read: {_cause(error)}\n"
        return str(reply.data.decode(errors="replace"))

    def tunnel(self, pod: str, port: int) -> Any:
        """A socket to a pod's port, through the API server."""
        # Opening one changes its client for a while, so each has its own.
        connect = client.CoreV1Api(client.ApiClient(self._settings)).connect_get_namespaced_pod_portforward
        try:
            return stream.portforward(connect, pod, self.place.namespace, ports=str(port)).socket(port)
        except ApiException as error:
            raise ConnectionError(error.reason) from error

    def may(self, verb: str, resource: str, subresource: str) -> bool:
        asked = {"verb": verb, "resource": resource, "subresource": subresource, "namespace": self.place.namespace}
        review = {"spec": {"resourceAttributes": asked}}
        with self._explained():
            api: Any = client.AuthorizationV1Api(self._client)
            return bool(api.create_self_subject_access_review(review, _request_timeout=_CALL_S).status.allowed)

    def _call(self, verb: str, kind: str, body: Document | None = None, excused: int = 0, **options: Any) -> bytes:
        group, word = _KINDS[kind]
        method = getattr(getattr(client, group)(self._client), f"{verb}_namespaced_{word}")
        options |= {"body": body} if body else {}
        with self._explained(excused):
            reply = method(namespace=self.place.namespace, _preload_content=False, _request_timeout=_CALL_S, **options)
            return bytes(reply.data)
        return b""

    @contextmanager
    def _explained(self, excused: int = 0) -> Iterator[None]:
        try:
            yield
        except ApiException as error:
            if not excused or error.status != excused:
                raise DeployError(f"Kubernetes refused: {_cause(error)}.{_ADVICE.get(error.status, '')}") from error
        except HTTPError as error:
            where = f"The Kubernetes cluster of context {self.place.context}, at {self._settings.host},"
            advice = f"Start it, or choose another with `kubectl config use-context`.{self._if_gone}"
            raise DeployError(f"{where} cannot be reached ({_cause(error)}). {advice}") from error


def _cause(error: BaseException) -> str:
    if isinstance(error, ApiException):
        is_status = (error.headers or {}).get("Content-Type") == "application/json"
        return str(json.loads(error.body)["message"] if is_status and error.body else error.reason)
    while error.__context__:
        error = error.__context__
    return str(error)
