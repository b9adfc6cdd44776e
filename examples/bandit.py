"""Bandits that learn during a run from nothing but the rewards of settled tasks, with the UCB1 rule.

edgeledger run --on twin --set workload.burst=null --policy examples/bandit.py:ServerBandit
edgeledger compare mobile --policy examples/bandit.py:ShareBandit --sweep policy.exploration=0,0.3,3
"""

import numpy as np

from edgeledger.experiment import ask_rule

NEW = 1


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
    """For `cells`: each cell has a bandit whose arms are the servers, and each of its new tasks is a pull."""

    def __init__(self, scenario, exploration=0.1):
        self.bandits = [Ucb(len(scenario.servers), exploration) for _ in range(scenario.cells.count)]

    def decide(self, observation):
        cells = observation.task_cell[observation.task_stage == NEW]
        servers = [self.bandits[cell].pull(observation.alive) for cell in cells]
        return {"task_server": servers, "log": {"Mean reward in cell 1": self.bandits[0].means}}

    def feedback(self, feedback):
        tasks = feedback.tasks
        for cell, bandit in enumerate(self.bandits):
            own = (tasks["cell"] == cell) & (tasks["server"] >= 0) & ~tasks["repeated"]
            bandit.learn(tasks["server"][own], tasks["reward"][own])

    def measures(self):
        pulls = np.array([bandit.pulls for bandit in self.bandits])
        return {"Pulls of the favourite arms (%)": 100 * pulls.max(axis=1).sum() / max(pulls.sum(), 1)}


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
