"""Bandits that learn during a run from nothing but the rewards of settled tasks, with the UCB1 rule.

edgeledger run factory --on twin --policy examples/bandit.py:ServerBandit
edgeledger compare mobile --policy examples/bandit.py:ShareBandit --sweep policy.exploration=0,0.3,3
"""

import numpy as np

from edgeledger.experiment import ask_rule


class Ucb:
    """Tries each arm once, and then takes the one whose mean reward may plausibly be the highest.

    A reward comes some slots after its pull. A pull counts at once, so that those in between are spread over the arms.
    """

    def __init__(self, arms, exploration):
        self.exploration = exploration
        self.pulls, self.answers, self.totals = np.zeros((3, arms))

    @property
    def means(self):
        return self.totals / self.answers.clip(min=1)

    def pull(self, allowed=True):
        bonus = self.exploration * np.sqrt(2 * np.log(1 + self.pulls.sum()) / self.pulls.clip(min=1))
        scores = np.where(self.pulls == 0, np.inf, self.means + bonus)
        arm = np.where(allowed, scores, -np.inf).argmax()
        self.pulls[arm] += 1
        return arm

    def learn(self, arms, rewards):
        np.add.at(self.answers, arms, 1)
        np.add.at(self.totals, arms, rewards)


class ServerBandit:
    """For `cells`: the arms are the servers, and each new task is a pull."""

    def __init__(self, scenario, exploration=1.0):
        self.ucb = Ucb(len(scenario.servers), exploration)

    def decide(self, observation):
        servers = [self.ucb.pull(observation.alive) for _ in range(observation.new_tasks.sum())]
        return {"task_server": servers, "log": {"mean_reward": self.ucb.means}}

    def feedback(self, feedback):
        sent = (feedback.tasks["server"] >= 0) & ~feedback.tasks["repeated"]
        self.ucb.learn(feedback.tasks["server"][sent], feedback.tasks["reward"][sent])

    def measures(self):
        return {"Pulls of the favourite arm (%)": 100 * self.ucb.pulls.max() / max(self.ucb.pulls.sum(), 1)}


class ShareBandit:
    """For `devices`: the rule `nearest` picks servers and powers, and the arms are the shares that may be sent."""

    def __init__(self, exploration=0.3, shares=(0.2, 0.4, 0.6, 0.8, 1.0)):
        self.ucb, self.shares, self.arm_of_slot = Ucb(len(shares), exploration), shares, {}

    def decide(self, observation):
        arm = self.arm_of_slot[observation.slot] = self.ucb.pull()
        answer, share = ask_rule("nearest", observation), self.shares[arm]
        sent = share * (answer["shares"][:, 1:] > 0)
        answer["shares"] = np.column_stack([1 - sent.sum(axis=1), sent])
        return answer | {"log": {"share": share}}

    def feedback(self, feedback):
        for slot, reward in zip(feedback.tasks["slot"], feedback.tasks["reward"], strict=True):
            if slot in self.arm_of_slot:  # On live nodes, a slot may pass without a decision.
                self.ucb.learn(self.arm_of_slot[slot], reward)
