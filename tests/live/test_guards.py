"""Who may call what, and what one run leaves for the next."""

import asyncio
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.keys import write_keys
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.proto import testbed_pb2_grpc as rpc
from edgeledger.runtime.transport import is_serving, open_channel
from tests.live.runs import SEED, chain_of, ended, light

SCENARIO = light("duration=2 s", "cells.count=1")


@pytest.fixture(scope="module")
def testbed():
    with start(SCENARIO, "local") as testbed:
        yield testbed


def test_every_node_offers_health_and_reflection(testbed):
    async def services(node):
        assert await is_serving(testbed.identity, node, testbed.address(node), 30)
        async with open_channel(testbed.identity, node, testbed.address(node)) as channel:
            request = reflection_pb2.ServerReflectionRequest(list_services="")
            answer = await reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo([request]).read()
            return {service.name for service in answer.list_services_response.service}

    for node in SCENARIO.nodes:
        assert asyncio.run(services(node)) >= {"edgeledger.Node", "edgeledger.Mesh", "grpc.health.v1.Health"}


def refusal(open_it):
    async def call():
        async with open_it() as channel:
            await rpc.NodeStub(channel).Status(pb.StatusRequest(), timeout=30)

    with pytest.raises(grpc.aio.AioRpcError) as refused:
        asyncio.run(call())
    return refused.value.code()


def test_a_client_without_a_certificate_is_refused(testbed):
    address, trust = testbed.address("edge-1"), grpc.ssl_channel_credentials(testbed.identity.authority)
    named = [("grpc.ssl_target_name_override", "edge-1")]
    assert refusal(lambda: grpc.aio.secure_channel(address, trust, named)) == grpc.StatusCode.UNAVAILABLE
    assert refusal(lambda: grpc.aio.insecure_channel(address)) == grpc.StatusCode.UNAVAILABLE


def test_another_testbeds_operator_is_refused(testbed, tmp_path):
    stranger = write_keys(tmp_path, [("edge-1", "edge", testbed.address("edge-1"))])
    stranger = dataclasses.replace(stranger, authority=testbed.identity.authority)
    assert refusal(lambda: open_channel(stranger, "edge-1")) == grpc.StatusCode.UNAVAILABLE


def test_a_node_is_not_taken_for_another(testbed):
    wrong_door = testbed.address("edge-2")
    assert refusal(lambda: open_channel(testbed.identity, "edge-1", wrong_door)) == grpc.StatusCode.UNAVAILABLE


def test_a_second_run_is_refused_while_the_first_goes_on(testbed, tmp_path):
    refusals = []

    def intrude(snapshot):
        if snapshot.slot == 0:
            with ThreadPoolExecutor(1) as thread:
                refusals.append(thread.submit(run_live, slow, testbed, SEED, "random", tmp_path / "b").exception())

    slow = light("duration=8 s", "cells.count=1")
    result = run_live(slow, testbed, SEED, "random", tmp_path / "a", intrude)
    assert isinstance(refusals[0], DeployError) and "another run" in str(refusals[0])
    assert ended(result, "on_time", "late").all()


def test_each_run_gets_a_new_chain_even_after_one_was_abandoned(testbed, tmp_path):
    def abandon(snapshot):
        if snapshot.slot == 1:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_live(SCENARIO, testbed, SEED, "random", tmp_path / "abandoned", abandon)
    results = [run_live(SCENARIO, testbed, SEED, "random", tmp_path / name) for name in "ab"]
    chains = [chain_of(tmp_path / name) for name in "ab"]
    assert not {block.hash for block in chains[0]} & {block.hash for block in chains[1]}
    for result, chain in zip(results, chains, strict=True):
        assert sum(block.facts.records for block in chain) == len(result.episode.tasks["task_id"])


def test_ctrl_c_keeps_the_slots_that_began(testbed, tmp_path):
    def press(snapshot):
        if snapshot.slot == 2:
            raise KeyboardInterrupt

    result = run_live(light("duration=100 s", "cells.count=1"), testbed, SEED, "random", tmp_path, press)
    assert result.interrupted and 3 <= len(result.episode.slots["slot"]) < 100
    assert ended(result, "on_time", "late").all()
