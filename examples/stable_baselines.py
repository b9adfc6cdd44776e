"""Train Stable-Baselines3's PPO in the twin, then run it on live nodes: python examples/stable_baselines.py

`Ppo` is also a learner for the commands: edgeledger compare --policy earliest-finish examples/stable_baselines.py:Ppo

Actions are ranked: 0 is the choice that looks best by its features, so always taking 0 is already a good rule. PPO
starts from random ranks, and docs/environments.md says how near it gets to that rule.
"""

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import edgeledger.experiment as edgeledger


class Ppo:
    def __init__(self, steps=200_000):
        self.steps = steps

    def learn(self, scenario, seed, on):
        # In long episodes a beginner spends its time behind queues that no action can clear.
        batch = edgeledger.stable_baselines_env(
            128, scenario=scenario, on=on, overrides=["duration=15 s"], observation="features", ranked=True
        )
        scaled = VecNormalize(batch, norm_obs=False)  # The features are scaled already, and the rewards are not.
        model = PPO("MultiInputPolicy", scaled, n_steps=15, batch_size=480, seed=seed, device="cpu").learn(self.steps)

        def ppo(observation):
            features = edgeledger.feature_observation(observation, scenario, ranked=True)
            return edgeledger.ranked_decision(model.predict(features, deterministic=True)[0], observation, scenario)

        return ppo


def main(steps=200_000, overrides=()):
    return edgeledger.run(edgeledger.load_scenario("factory", overrides), on="local", policy=Ppo(steps), progress=True)


if __name__ == "__main__":
    run = main()
    print(
        f"Reward: {run.summary['reward_per_slot']:.1f} live, {run.summary['twin']['reward_per_slot']:.1f} in the twin"
    )
    print(f"Results are in {run.folder}")
