"""What `learner.KEY` can set for `rollout-value`."""

from pydantic import Field, PositiveFloat, PositiveInt

from edgeledger.controller.learning.settings import Discount, Layers, Settings, Share


class RolloutValueSettings(Settings):
    steps: PositiveInt = 6_000
    """Slots to play, summed over the environments. The default is a short budget."""
    environments: int = Field(32, ge=1, le=4096)
    """Episodes played side by side, for each training seed."""
    branches: int = Field(4, ge=2, le=16)
    """Decisions tried in each slot, the best one included, from the same state and into the same future."""
    temperature: PositiveFloat = 0.1
    """About how far below the best the other branches score, as a share of a mean slot's pay."""
    epsilon: Share = 0.1
    """How often an episode goes on from another branch than the best."""
    updates: int = Field(8, ge=1, le=1000)
    """Gradient steps each time that all environments have played a slot."""
    batch: int = Field(128, ge=1, le=65_536)
    replay: int = Field(40_000, ge=1, le=2_000_000)
    """Slots kept, each with all its branches."""
    hidden: Layers = (64, 64)
    learning_rate: PositiveFloat = 3e-3
    """Adam's, at the start. It falls linearly to zero."""
    discount: Discount = 0.85
    soft_update: float = Field(0.02, gt=0, le=1)
    """How far the target network follows in each gradient step."""
    search_rounds: int = Field(2, ge=1, le=16)
    """How often a trained policy improves the ledger's settings and the servers by turns. Training takes one turn."""
    shortlist: int = Field(16, ge=1, le=256)
    """How many of its best candidates a trained policy then plays in sampled futures."""
    futures: int = Field(16, ge=1, le=256)
    lookahead_weight: Share = 0.5
    """What those futures count beside the learned score. With a reward function of your own the default is 0."""
