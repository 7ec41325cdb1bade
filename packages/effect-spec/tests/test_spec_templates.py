from math import dist

import pytest

from effect_spec import EditError, summary, templates


def centre(points):
    return tuple(round(sum(values) / len(points), 6) for values in zip(*points))


@pytest.mark.parametrize(
    ("size", "shape", "points"),
    [
        ((0.03, 0.12, 0.2), "box", ((0.485, 0, 0.18), (0.515, 0, 0.18))),
        ((0.12, 0.03, 0.01), "box", ((0.5, -0.015, 0.005), (0.5, 0.015, 0.005))),
        ((0.06, 0.06, 0.1), "cylinder", ((0.5, -0.03, 0.08), (0.5, 0.03, 0.08))),
        ((0.12, 0.12, 0.06), "vessel", ((0.5, -0.06, 0.04), (0.5, -0.056, 0.04))),
        ((0.02, 0.02, 0.06), "vessel", ((0.5, -0.01, 0.04), (0.5, 0.01, 0.04))),
    ],
)
def test_a_pinch_is_near_the_top_across_the_narrow_side_or_the_rim(size, shape, points):
    program = templates.pick_and_place((0.5, 0), (0.5, 0.3), size=size, shape=shape)
    assert program.stages[0].contact.points == points
    assert summary.warnings(program) == []


def test_the_track_lifts_crosses_and_lowers_onto_a_shelf():
    program = templates.pick_and_place((0.4, 0), (0.6, 0.3, 0.1), turn=90, lift=0.05)
    stage = program.stages[0]
    path = [centre(frame) for frame in stage.track]
    assert (path[0], path[-1]) == ((0.4, 0, 0.02), (0.6, 0.3, 0.12))
    assert all(z == 0.17 or (x, y) in [(0.4, 0), (0.6, 0.3)] for x, y, z in path)
    assert max(map(dist, path, path[1:])) < 0.0201
    assert stage.terminal[0] == (0.62, 0.28, 0.1)
    shelf = program.entities[stage.relative_to]
    assert (shelf.fixed, centre(shelf.keypoints)) == (True, (0.6, 0.3, 0.05))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (0.382, -0.024, 0.015)),
        ({"shape": "cylinder", "yaw": 10}, (0.382, -0.024, 0.015)),
        ({"yaw": 0}, (0.3775, -0.03, 0.015)),
    ],
)
def test_a_push_is_low_on_the_trailing_face(options, expected):
    program = templates.push((0.4, 0), (0.55, 0.2), size=(0.06, 0.06, 0.1), **options)
    stage = program.stages[0]
    assert (stage.contact.mode, centre(stage.contact.points)) == ("push", expected)
    assert dist(*stage.contact.points) == pytest.approx(0.008)
    assert {centre(frame)[2] for frame in stage.track} == {0.05}


@pytest.mark.parametrize(
    ("make", "end", "options", "words"),
    [
        (templates.pick_and_place, (0.5, 0), {"size": (0.1, 0.1, 0.1)}, "too wide"),
        (templates.pick_and_place, (0.5, 0), {"size": (40, 40, 40)}, "metres"),
        (templates.pick_and_place, (0.5, 0), {"size": (0.04, 0.04, 0)}, "not a size"),
        (templates.pick_and_place, (0.5, 0), {"lift": -1}, "lift"),
        (templates.pick_and_place, (0.5, 0), {"shape": "ball"}, "unknown shape"),
        (templates.pick_and_place, (0.5, 0, -0.1), {}, "below the table"),
        (templates.pick_and_place, (0.41, 0, 0.1), {}, "in the way"),
        (templates.push, (0.5, 0), {"size": (0.04, 0.05, 0.04), "shape": "cylinder"}, "diameter"),
        (templates.push, (0.5, 0, 0.1), {}, "stays on the table"),
        (templates.push, (0.4, 0), {}, "starts where it ends"),
    ],
)
def test_impossible_numbers_are_refused(make, end, options, words):
    with pytest.raises(EditError, match=words):
        make((0.4, 0), end, **options)
