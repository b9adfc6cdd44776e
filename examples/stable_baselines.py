"""Train Stable-Baselines3's PPO in the twin, then run it on live nodes: python examples/stable_baselines.py"""

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import edgeledger.experiment as edgeledger


def main(steps=50_000, overrides=()):
    scenario = edgeledger.load_scenario("factory", overrides)
    twins = DummyVecEnv([lambda: gymnasium.make("edgeledger/Cells-v0", scenario=scenario, on="twin")] * 8)
    model = PPO(
        "MlpPolicy", VecNormalize(twins, norm_obs=False), n_steps=64, gamma=0.8, learning_rate=1e-3, device="cpu"
    )
    model.learn(steps)

    def ppo(observation):
        action, _ = model.predict(edgeledger.flat_observation(observation, scenario), deterministic=True)
        return edgeledger.flat_decision(action, scenario)

    return edgeledger.run(scenario, on="local", policy=ppo, progress=True)


if __name__ == "__main__":
    run = main()
    print(
        f"Reward: {run.summary['reward_per_slot']:.1f} live, {run.summary['twin']['reward_per_slot']:.1f} in the twin"
    )
    print(f"Results are in {run.folder}")
