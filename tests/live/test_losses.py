"""Which absences of a node are the scenario's own."""

from edgeledger.experiment.live.losses import Losses
from edgeledger.proto import testbed_pb2 as pb


def lost(losses):
    return [(entry["node"], entry["at_s"]) for entry in losses.entries()]


def test_a_scheduled_kill_explains_one_break_however_late_it_is_noticed():
    losses = Losses([pb.Fault(kind="kill", nodes=["edge-1"], start_s=2, end_s=3)])
    losses.note_disconnected("edge-1", 5.0)
    assert (lost(losses), losses.advice()) == ([], "")
    losses.note_disconnected("edge-1", 9.0)
    losses.note_disconnected("edge-2", 2.5)
    assert lost(losses) == [("edge-1", 9.0), ("edge-2", 2.5)]


def test_a_slow_policy_explains_the_controllers_silence_but_not_its_end():
    losses = Losses([])
    losses.note_silent("controller", 1.0, 3.0)
    losses.busy.add("controller")
    assert lost(losses) == []
    losses.note_disconnected("controller", 4.0)
    assert lost(losses) == [("controller", 4.0)]
