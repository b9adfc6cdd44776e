"""The `cli` service's entry point: runs the command line as the owner of the folder that it was started in.

That owner has another number inside the container on each kind of engine: the user's own on an ordinary one, and 0 on a
rootless one. So the service starts as root, with no capability but to change user, and looks.
"""

import os
import sys
from pathlib import Path


def become_owner(folder: Path) -> None:
    """A user who was chosen with `--user` stays. The group that may read the operator's keys is kept."""
    owner = folder.stat()
    if os.getuid() == 0 and owner.st_uid != 0:
        os.setgroups([group for group in os.getgroups() if group != 0])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)


def write_warning(folder: Path) -> str:
    """Why no results can be written there, or nothing if they can."""
    if os.access(folder, os.W_OK):
        return ""
    return (
        f"warning: user {os.getuid()} cannot write in the current folder, which in this container belongs to user "
        f"{folder.stat().st_uid}. Rootless Docker gives your files to user 0: leave out --user."
    )


if __name__ == "__main__":
    work = Path.cwd()
    become_owner(work)
    if warning := write_warning(work):
        print(warning, file=sys.stderr)
    os.execv(sys.executable, [sys.executable, "-m", "edgeledger.experiment.cli", *sys.argv[1:]])
