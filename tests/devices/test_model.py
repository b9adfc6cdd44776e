import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgeledger.controller.devices.paper import verifiers_for
from edgeledger.model.device_model import DeviceModel, log_poisson
from tests.devices.plays import mobile

CASES = json.loads(Path(__file__).with_name("worked_examples.json").read_text())
MODEL = DeviceModel.of(mobile())
TWO_VERIFIERS = np.array([False, True, True, False])


def exactly(expected):
    return pytest.approx(np.array(expected), rel=1e-9, abs=1e-30)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_paper_a_worked_examples(case):
    given, expected = case["inputs"], case["expected"]
    speeds = [f"servers.{server}.speed={hz} Hz" for server, hz in enumerate(given["p"]["server_hz"])]
    scenario = mobile(*speeds, f"servers.*.cores={given['p']['cores']}")
    model, stakes, users = DeviceModel.of(scenario), np.array(given["stakes"], float), given["users"]
    decided = [
        model.decode(np.array(user["raw_action"])) if "raw_action" in user else (user["shares"], user["powers_w"])
        for user in users
    ]
    shares, powers_w = (np.array(each, float) for each in zip(*decided, strict=True))
    positions_m, bits = (np.array([user[name] for user in users], float) for name in ("position_m", "task_bits"))

    verifiers = verifiers_for(scenario, stakes[None], np.array([given["generator"]]))[0]
    assert np.exp(log_poisson(stakes, 10, scaled=True)) == exactly(expected["eq2_pmf"])
    ranked = expected["eq2_validators"]
    assert set(np.flatnonzero(verifiers)) == set(ranked)

    parts = model.split(shares, powers_w, positions_m, bits, 500 * bits)
    slowdowns = model.slowdowns(parts)
    ready_s, block_bits = model.part_seconds(parts, slowdowns), model.block_bits(parts.bits[:, 1:].sum(axis=-1))
    verify_s, send_j, verify_cycles = model.verification(block_bits, verifiers, 1e7)
    costs, paid_cycles = model.closed_form(shares, parts, slowdowns, 1.0, verifiers, 1e7)
    ours = {
        "shares": shares,
        "powers_w": powers_w,
        "offloaded_bits": parts.bits[:, 1:],
        "distance_m": model.distances_m(positions_m),
        "eq1_block_bits": block_bits,
        "eq3_gain": model.gains(positions_m),
        "eq4_sinr": 2 ** (parts.rate_bps[:, 1:] / model.bandwidth_hz) - 1,
        "eq5_rate_bps": parts.rate_bps[:, 1:],
        "eq6_upload_s": parts.upload_s[:, 1:],
        "eq7_upload_j": parts.upload_j[:, 1:],
        "eq9_block_send_j_per_validator": send_j[:, ranked[0]],
        "eq10_local_s": ready_s[:, 0],
        "eq11_local_j": parts.cycles[:, 0] * model.joules_per_cycle[0],
        "eq12_edge_s": (ready_s - parts.upload_s)[:, 1:],
        "eq13_edge_j": (parts.cycles * model.joules_per_cycle)[:, 1:],
        "eq15_verify_j": (verify_cycles * model.joules_per_cycle[1:])[:, ranked],
        "eq16_offload_s": ready_s[:, 1:].max(axis=-1),
        "eq18_consensus_s": verify_s.max(axis=-1),
        "eq19_total_s": costs.latency_s,
        "eq22_total_j": costs.energy_j,
        "eq23_tokens_by_server": paid_cycles * model.tokens_per_cycle(),
        "eq23_tokens": costs.tokens,
        "eq25_entropy": costs.privacy,
        "eq31_reward": costs.reward,
    }
    for name, values in ours.items():
        assert values == exactly([user[name] for user in expected["users"]]), name
    assert stakes + ours["eq23_tokens_by_server"].sum(axis=0) == exactly(expected["stakes_after"])


def test_eq_2_as_printed_passes_over_the_largest_stakes():
    chosen = verifiers_for(mobile("devices.scale_stakes=false"), np.array([[10.0, 20, 30, 40]]), np.array([3]))
    assert chosen.tolist() == [[True, True, False, False]]


def evaluate(model, action, positions_m, bits, verifiers=TWO_VERIFIERS):
    shares, powers_w = model.decode(action)
    parts = model.split(shares, powers_w, positions_m, bits, 500 * bits)
    return parts, model.closed_form(shares, parts, model.slowdowns(parts), 1.0, verifiers, 1e7)[0]


def random_tasks():
    random = np.random.default_rng(0)
    return random.uniform(-1, 1, (50, 10, 10)), random.uniform(0, 1e3, (50, 10, 2)), random.uniform(0, 5e6, (50, 10))


def test_the_parts_add_up_to_the_task_and_the_powers_stay_in_budget():
    action, _, bits = tasks = random_tasks()
    parts, _ = evaluate(MODEL, *tasks)
    sent = parts.used.any(axis=-1)
    assert 0.5 < sent.mean() < 1
    assert parts.bits.sum(axis=-1) == exactly(bits * sent)
    assert parts.cycles.sum(axis=-1) == exactly(500 * bits * sent)
    assert MODEL.decode(action)[1].sum(axis=-1).max() <= 1.5


TO_FIRST_SERVER = np.array([[1.0, 1, -1, -1, -1, -1, 1, -1, -1, -1]])


def test_a_task_of_no_size_costs_only_its_block():
    _, costs = evaluate(MODEL, TO_FIRST_SERVER, np.array([[1e9, 0.0]]), np.zeros(1))
    assert costs.latency_s == exactly([0.0036])
    assert costs.energy_j == exactly([0.2656])
    assert costs.privacy == exactly([0.5])


def test_a_device_on_top_of_a_server_is_as_one_a_metre_away():
    on_top, beside = (evaluate(MODEL, TO_FIRST_SERVER, np.array([[x, 333.0]]), np.full(1, 2e6)) for x in (333, 334))
    assert on_top[0].rate_bps[0, 1] == beside[0].rate_bps[0, 1] < 1e8
    assert 0 < on_top[1].reward[0] == beside[1].reward[0]


def test_a_device_out_of_range_sends_nothing_and_earns_the_penalty():
    parts, costs = evaluate(MODEL, TO_FIRST_SERVER, np.array([[1e200, 0.0]]), np.full(1, 2e6))
    assert not parts.used.any()
    assert (costs.energy_j[0], costs.tokens[0], costs.reward[0]) == (0, 0, -1)


def test_the_formulas_need_numpy_alone():
    code = "import sys, edgeledger.model.device_accounts; sys.exit(bool({'pydantic', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
