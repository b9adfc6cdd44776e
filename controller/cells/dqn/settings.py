"""What `learner.KEY` can set for `dqn`."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from edgeledger.controller.learning.settings import Discount, Layers, Settings, Share


class DqnSettings(Settings):
    steps: PositiveInt = 600_000
    """Slots to play, summed over the environments."""
    environments: int = Field(128, ge=1, le=4096)
    """Episodes played side by side, for each training seed."""
    updates: int = Field(3, ge=1, le=1000)
    """Gradient steps each time that all environments have played a slot."""
    batch: int = Field(256, ge=1, le=65_536)
    replay: int = Field(100_000, ge=1, le=2_000_000)
    """Transitions kept."""
    hidden: Layers = (128, 128)
    learning_rate: PositiveFloat = 1e-3
    """Adam's, at the start. It falls linearly to zero. On `paper` the default is 3e-3."""
    discount: Discount = 0.9
    """The twin pays for a decision some slots later. `paper` pays at once, so there the default is 0.5."""
    target_every: PositiveInt = 100
    """Gradient steps between copies to the target network."""
    exploration: Share = 0.05
    """The share of training over which epsilon falls from 1 to `epsilon`."""
    epsilon: Share = 0.1
    ablation: Literal["none", "fixed-size", "fixed-interval", "fixed-validators", "random-server"] = "none"
    """Paper B's four comparison schemes (section 4.2)."""
    fixed_at: NonNegativeInt | None = None
    """The index that a `fixed-` ablation holds. By default, the one that `greedy` takes most often."""
