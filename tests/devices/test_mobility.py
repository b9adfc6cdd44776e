import numpy as np
import pytest

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.world import draw_world
from tests.devices.plays import mobile

MODELS = [
    "{model: walk}",
    "{model: random_waypoint, pause: 5 s}",
    "{model: paths, paths: [[[0 m, 0 m], [300 m, 0 m], [300 m, 400 m]], [[5 m, 5 m], [5 m, 900 m]]]}",
]


def positions(mobility, *overrides, seed=1):
    return draw_world(mobile(f"devices.mobility={mobility}", *overrides), seed).positions_m


@pytest.mark.parametrize("mobility", MODELS)
def test_devices_stay_in_the_area_and_move_at_their_speed(mobility):
    positions_m = positions(mobility, "duration=2000 s", "devices.area=[500 m, 900 m]")
    steps_m = np.linalg.norm(np.diff(positions_m, axis=0), axis=-1)
    assert (positions_m >= 0).all() and (positions_m <= [500, 900]).all()
    assert steps_m.max() == pytest.approx(10) == np.median(steps_m)


@pytest.mark.parametrize("mobility", MODELS)
def test_a_position_depends_on_the_time_alone(mobility):
    often, seldom = positions(mobility, "duration=100 s", "slot=500 ms"), positions(mobility, "duration=3000 s")
    np.testing.assert_allclose(often[::2], seldom[:100])


def test_a_path_is_walked_there_and_back():
    there_and_back = positions("{model: paths, paths: [[[0 m, 0 m], [20 m, 0 m], [20 m, 10 m]]]}")[:7, 0]
    assert there_and_back.tolist() == [[0, 0], [10, 0], [20, 0], [20, 10], [20, 0], [10, 0], [0, 0]]


def test_a_random_waypoint_walker_rests_at_each_point():
    steps_m = np.abs(np.diff(positions(MODELS[1], "duration=1000 s"), axis=0)).sum(axis=-1)
    assert 0.04 < (steps_m == 0).mean() < 0.1


@pytest.mark.parametrize("model", ["walk", "random_waypoint"])
def test_devices_with_no_speed_stand_still(model):
    positions_m = positions(f"{{model: {model}, speed: 0 m/s}}")
    assert (positions_m == positions_m[0]).all()


@pytest.mark.parametrize("mobility", ["{model: paths}", "{pause: 1 s}", "{paths: [[[1 m, 1 m]]]}"])
def test_keys_that_do_not_fit_the_model_are_refused(mobility):
    with pytest.raises(BadInput, match=r"devices\.mobility"):
        positions(mobility)
