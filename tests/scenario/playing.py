from edgeledger.controller.problem import problem_of


def play(scenario, model, rule="random", seed=0):
    problem = problem_of(scenario)
    environment, policy = problem.environment(scenario, model, [seed]), problem.rule(rule, scenario, model, [seed])
    for _ in range(scenario.slots):
        environment.step(policy.decide(environment.observe()))
    return environment.finish()[0]
