"""The error for a testbed that cannot be started, found or stopped."""

_LAST_LINES = 15


class DeployError(RuntimeError):
    """The host or the engine is at fault, not the input. The message names the cause and the way out."""


def failed_to_start(node: str, cause: str, log: str) -> DeployError:
    lines = log.splitlines()[-_LAST_LINES:] or ["(it logged nothing)"]
    return DeployError("\n  ".join([f"{node} failed to start: {cause}. Its last log lines:", *lines]))
