"""What depends on the host and not on the scenario. The variable `EDGELEDGER_<NAME>` replaces each default."""

import os
import re
from pathlib import Path

from edgeledger.scenario.errors import BadInput

PATIENCE_S = 180.0
"""How long nodes that are alive may take to start. One that has ended is reported at once."""

_ANY = (r"\S*", "text without spaces")
_SWITCH = ("on|off", "on or off")
_PORT = (r"[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}", "a port from 1 to 64999")

_SETTINGS = {
    "TESTBED": ("edgeledger", (r"[a-z][a-z0-9-]{0,20}", "a letter and up to 20 more of a-z, 0-9 and -")),
    "PYTHON_IMAGE": ("python:3.13-slim", _ANY),
    "TORCH_IMAGE": ("python:3.13-slim", _ANY),
    "PROMETHEUS_IMAGE": ("prom/prometheus:v3.5.0", _ANY),
    "GRAFANA_IMAGE": ("grafana/grafana:12.1.1", _ANY),
    "BUILD_NETWORK": ("default", _ANY),
    "PIP_INDEX": ("", _ANY),
    "TORCH_INDEX": ("https://download.pytorch.org/whl/cpu", _ANY),
    "REGISTRY": ("", _ANY),
    "NAMESPACE": ("", (r"[a-z0-9-]{0,63}", "a Kubernetes namespace: up to 63 of a-z, 0-9 and -")),
    "VOLUME_SIZE": ("1Gi", (r"[1-9]\d*[MGT]i?", "a size such as 500Mi or 10Gi")),
    "GRAFANA": ("on", _SWITCH),
    "GPU": ("off", _SWITCH),
    "PROMETHEUS_PORT": ("9090", _PORT),
    "GRAFANA_PORT": ("3000", _PORT),
}


def setting(name: str) -> str:
    default, (pattern, expected) = _SETTINGS[name]
    value = os.environ.get(f"EDGELEDGER_{name}") or default
    if not re.fullmatch(pattern, value):
        raise BadInput(f"EDGELEDGER_{name}: {value!r} is not allowed; give {expected}")
    return value


def deferred(name: str) -> str:
    """The same setting, as text for Compose to fill in."""
    return f"${{EDGELEDGER_{name}:-{_SETTINGS[name][0]}}}"


def folder_of(testbed: str) -> Path:
    """A testbed's own files, which go when it does."""
    return _home() / "testbeds" / testbed


def ledgers_of(testbed: str) -> Path:
    """Where the nodes of a standing `local` testbed store their ledgers."""
    return _home() / "ledgers" / testbed


def cluster_notes() -> Path:
    """Where the notes are that say which Kubernetes clusters hold this user's testbeds."""
    return _home() / "clusters"


def _home() -> Path:
    return Path(os.environ.get("EDGELEDGER_HOME") or Path.home() / ".edgeledger").resolve()
