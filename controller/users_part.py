"""What an engine does for a user's own policy, besides asking it to decide."""

from collections.abc import Sequence
from typing import Protocol

from edgeledger.model.episode import Episode
from edgeledger.model.feedback import Feedback


class UsersPart(Protocol):
    """Each list has an entry for each episode of the batch."""

    wants_feedback: bool

    def hear(self, feedback: Sequence[Feedback]) -> None:
        """Call it after every slot, but only if the policy `wants_feedback`."""

    def with_log(self, episodes: Sequence[Episode]) -> list[Episode]:
        """With what has been logged so far. This runs none of the user's code, so any thread may call it."""

    def with_measures(self, episodes: Sequence[Episode]) -> list[Episode]:
        """For episodes that are over."""


def users_part(player: object) -> UsersPart | None:
    """A user's policy has an attribute of this name, and whatever stands in for one passes it on."""
    return getattr(player, "users_part", None)
