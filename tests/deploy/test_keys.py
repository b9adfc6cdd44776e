import asyncio
import socket
import stat
from contextlib import closing

from nacl.signing import SigningKey

from edgeledger.deploy.engines.ports import Ports
from edgeledger.deploy.keys import write_keys
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.transport import is_serving, serve

SEATS = [("edge-1", "edge", "edge-1:7000"), ("controller", "controller", "controller:7000")]


def test_a_folder_holds_only_its_own_secrets_and_only_its_owner_reads_it(tmp_path):
    operator = write_keys(tmp_path, SEATS)

    assert list(operator.members) == ["edge-1", "controller"]
    for name, member in operator.members.items():
        identity = Identity.load(tmp_path / name)
        assert identity.members == operator.members
        assert bytes(SigningKey(identity.signing_seed).verify_key).hex() == member.public_key
        elsewhere = b"".join(file.read_bytes() for file in tmp_path.glob("*/*") if file.parent.name != name)
        assert identity.private_key not in elsewhere
        assert identity.signing_seed.hex().encode() not in elsewhere
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("*/*")} == {0o600}


def test_members_trust_their_own_testbed_and_the_name_they_dialled(tmp_path):
    operator = write_keys(tmp_path / "ours", SEATS)
    stranger = write_keys(tmp_path / "theirs", SEATS)

    async def ask(address):
        server = await serve(Identity.load(tmp_path / "ours/edge-1"), address, {})
        answers = [
            await is_serving(operator, "edge-1", address, 30),
            await is_serving(operator, "controller", address, 0.3),
            await is_serving(stranger, "edge-1", address, 0.3),
        ]
        await server.stop(None)
        return answers

    with closing(Ports()) as ports:
        assert asyncio.run(ask(f"127.0.0.1:{ports.take()}")) == [True, False, False]


def test_two_testbeds_never_get_the_same_port_though_nothing_listens_yet():
    with closing(Ports()) as first, closing(Ports()) as second:
        taken = [ports.take() for _ in range(1500) for ports in (first, second)]
    assert len(set(taken)) == len(taken)


def test_a_port_in_use_is_passed_over():
    with closing(Ports()) as ports, socket.create_server(("127.0.0.1", ports.take() + 1)) as other:
        assert ports.take() != other.getsockname()[1]
