"""Make sure of enough file handles before a testbed starts, since running out of them later breaks it anywhere."""

import resource

import psutil

from edgeledger.deploy.errors import DeployError

# A connection to each node and one that is closing; and gRPC's own, Docker's, the compilers' and the results' files.
_PER_NODE, _BESIDES = 2, 64


def ensure_file_handles(nodes: int) -> None:
    """Raise this process's limit, which `local` nodes inherit, or refuse."""
    needed = psutil.Process().num_fds() + _PER_NODE * nodes + _BESIDES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise DeployError(
            f"{nodes} nodes need {needed} open files, and this process may have {hard}. Raise `ulimit -n` to that."
        )
    if soft != resource.RLIM_INFINITY and soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
