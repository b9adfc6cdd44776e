"""The vector environment in the form that Stable-Baselines3 takes. Only this module needs that package."""

from typing import Any

import numpy as np
from gymnasium.vector.utils import iterate
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from edgeledger.experiment.envs.environments import CellsVectorEnv
from edgeledger.scenario.arguments import checked


@checked
def stable_baselines_env(num_envs: int, **options: Any) -> VecEnv:
    """`num_envs` episodes as one batch, with their returns logged. The options are those of `Cells-v0`."""
    return VecMonitor(_Batch(CellsVectorEnv(num_envs, **options)))


class _Batch(VecEnv):
    """Stable-Baselines3 wants new episodes in the step that ends the old ones, and an info for each episode."""

    def __init__(self, batch: CellsVectorEnv) -> None:
        self._batch = batch
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)

    def reset(self) -> Any:
        """A seed fixes which training seeds are drawn, so that a learner's seed never picks an evaluation's tasks."""
        if self._seeds[0] is not None:
            self._batch.np_random = np.random.default_rng(self._seeds[0])
            self._reset_seeds()
        return self._batch.reset()[0]

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, over, _, info = self._batch.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if over.all():
            last = zip(iterate(self._batch.observation_space, observations), info["figures"], strict=True)
            infos = [
                {"terminal_observation": seen, "TimeLimit.truncated": False, "figures": figures}
                for seen, figures in last
            ]
            observations = self.reset()
        return observations, rewards.astype(np.float32), over, infos

    def close(self) -> None:
        self._batch.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._batch, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("the episodes of a batch have no attributes of their own to set")

    def env_method(self, method_name: str, *_: Any, indices: VecEnvIndices = None, **__: Any) -> list[Any]:
        if method_name != "action_masks":
            raise NotImplementedError(f"the episodes of a batch have only the method action_masks, not {method_name}")
        return list(self._batch.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
