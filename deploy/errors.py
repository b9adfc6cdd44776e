"""The error for a testbed that cannot be started, found or stopped."""

_LAST_LINES = 15


class DeployError(RuntimeError):
    """The host or the engine is at fault, not the input. The message names the cause and the way out."""


def with_last_lines(message: str, log: str) -> DeployError:
    return DeployError("\n  ".join([message, *(log.splitlines()[-_LAST_LINES:] or ["(nothing)"])]))


def failed_to_start(node: str, cause: str, log: str) -> DeployError:
    return with_last_lines(f"{node} failed to start: {cause}. Its last log lines:", log)
