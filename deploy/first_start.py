"""The `keys` service: `ROOT PORT NAME=ROLE...` fills each member's volume, unless they hold that testbed's keys."""

import sys
from pathlib import Path
from typing import cast

from edgeledger.deploy.keys import Seat, write_keys
from edgeledger.runtime.identity import OPERATOR, Identity, Role


def ensure_keys(root: Path, seats: list[Seat]) -> None:
    if not _hold_keys_of(root, seats):
        write_keys(root, seats)
    # The `cli` service runs as the host's user, so that its results are theirs, and reads these as one of our group.
    for file in (root / OPERATOR).iterdir():
        file.chmod(0o640)


def _hold_keys_of(root: Path, seats: list[Seat]) -> bool:
    try:
        operator = Identity.load(root / OPERATOR)
        authorities = {Identity.load(root / name).authority for name in operator.members}
    except (OSError, ValueError):
        return False
    seated = [(member.name, member.role, member.address) for member in operator.members.values()]
    return seated == seats and authorities == {operator.authority}


if __name__ == "__main__":
    _, folder, port, *members = sys.argv
    pairs = (member.split("=") for member in members)
    ensure_keys(Path(folder), [(name, cast(Role, role), f"{name}:{port}") for name, role in pairs])
