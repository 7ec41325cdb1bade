from dataclasses import replace
from math import cos, dist, radians, sin

import pytest

from effect_spec import Contact, EditError, Entity, Joint, Program, Stage, edits, templates


def centre(points):
    return [sum(values) / len(points) for values in zip(*points)]


def near(expected):
    return pytest.approx(expected, abs=1e-6)


def same(a, b):
    return len(a) == len(b) and max(map(dist, a, b)) < 1e-6


def turned(points, degrees, x0=0.0, y0=0.0):
    c, s = cos(radians(degrees)), sin(radians(degrees))
    return tuple(
        (x0 + c * (x - x0) - s * (y - y0), y0 + s * (x - x0) + c * (y - y0), z)
        for x, y, z in points
    )


def with_stage(program, index=0, **changes):
    stages = list(program.stages)
    stages[index] = replace(stages[index], **changes)
    return replace(program, stages=tuple(stages))


@pytest.fixture
def door():
    """Opens by 60 degrees about the z axis, of 90 possible."""
    leaf = tuple((x, y, z) for x in (0.0, 0.3) for y in (0.0, 0.02) for z in (0.0, 0.2))
    joint = Joint("hinge", (0.0, 0.0, 1.0), (0.0, 0.0, 0.0), (0.0, radians(90)))
    track = tuple(turned(leaf, angle) for angle in range(0, 61, 10))
    contact = Contact(((0.28, 0.0, 0.19), (0.28, 0.02, 0.19)))
    return Program({"door": Entity(leaf, joint=joint)}, (Stage("door", contact, track[-1], track),))


@pytest.fixture
def drawer():
    """Slides 20 cm along x, of 30 possible."""
    program = templates.push((0.3, 0), (0.5, 0), entity="drawer")
    joint = Joint("slide", (1.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.3))
    return replace(program, entities={"drawer": replace(program.entities["drawer"], joint=joint)})


@pytest.fixture
def stack():
    """A base is moved, and then a top is put 1 cm off its centre."""
    base = templates.pick_and_place((0.4, 0), (0.4, 0.2), entity="base")
    top = templates.pick_and_place((0.6, 0), (0.41, 0.2), entity="top")
    return with_stage(edits.chain(base, top), 1, relative_to="base")


@pytest.fixture
def pour():
    """One grasp through two stages, with a quarter turn and a wait between them."""
    out = templates.pick_and_place((0.4, 0), (0.4, 0.2), turn=90)
    back = templates.pick_and_place((0.4, 0.2), (0.6, 0.2), yaw=90)
    return edits.chain(with_stage(out, release=False, dwell_s=2.0), back)


def test_a_shift_is_blended_from_the_first_motion(cup):
    old = with_stage(cup, track=cup.stages[0].track[:1] * 5 + cup.stages[0].track).stages[0]
    new = edits.shift_terminal(replace(cup, stages=(old,)), (0.1, 0, 0)).stages[0]
    shifts = [b[0][0] - a[0][0] for a, b in zip(old.track, new.track)]
    assert shifts[:6] == [0] * 6
    assert all(a < b for a, b in zip(shifts[5:], shifts[6:]))
    assert centre(new.terminal) == near([0.6, 0.15, 0.045])
    assert new.track[-1] == new.terminal
    assert new.contact == old.contact
    assert shifts[-1] - shifts[-5] < 0.003, "the last 8 cm still go nearly straight down"


def test_a_turn_is_about_the_entitys_centre(cup):
    new = edits.turn_terminal(cup, 270).stages[0]
    assert same(new.terminal, turned(cup.stages[0].terminal, 270, 0.5, 0.15))
    halfway = cup.stages[0].track[len(new.track) // 2]
    assert dist(new.track[len(new.track) // 2][0], turned(halfway, 135, 0.5, 0.01)[0]) < 0.015


def test_what_ends_on_a_moved_entity_goes_with_it(stack):
    shifted = edits.shift_terminal(stack, (0.05, 0, 0), stage=0).stages[1]
    assert centre(shifted.terminal) == near([0.46, 0.2, 0.02])
    assert same(shifted.track[-1], shifted.terminal)
    assert shifted.track[0] == stack.stages[1].track[0]
    spun = edits.turn_terminal(stack, 90, stage=0).stages[1]
    assert same(spun.terminal, turned(stack.stages[1].terminal, 90, 0.4, 0.2))


def test_a_symmetric_supports_turn_is_ignored(stack):
    base = replace(stack.entities["base"], symmetric=True)
    program = replace(stack, entities={**stack.entities, "base": base})
    assert same(edits.turn_terminal(program, 90, 0).stages[1].terminal, stack.stages[1].terminal)


def test_an_unrelated_stage_is_untouched(stack):
    program = with_stage(stack, 1, relative_to=None)
    assert edits.shift_terminal(program, (0.05, 0, 0), stage=0).stages[1] == program.stages[1]


def test_a_later_stage_picks_the_entity_up_where_it_now_is(pour):
    first, second = edits.shift_terminal(pour, (0, 0.1, 0), stage=0).stages
    assert same(second.track[0], first.terminal)
    assert centre(second.contact.points) == near([0.4, 0.3, 0.02])
    assert second.terminal == pour.stages[1].terminal


def test_a_rim_grasp_goes_round_the_rim(cup):
    contact = edits.rotate_contact(cup, 90).stages[0].contact
    assert same(contact.points, [(0.54, -0.15, 0.07), (0.536, -0.15, 0.07)])


def test_a_grasp_on_a_box_turns_where_it_is(door):
    program = with_stage(door, contact=replace(door.stages[0].contact, approach=(-1.0, 0.0, 0.0)))
    contact = edits.rotate_contact(program, 90).stages[0].contact
    assert same(contact.points, [(0.29, 0.01, 0.19), (0.27, 0.01, 0.19)])
    assert contact.approach == near((0, -1, 0))


def test_a_grasp_changes_through_its_whole_hold(pour):
    first, second = edits.move_contact(pour, (0.01, 0, 0), stage=0).stages
    assert centre(first.contact.points) == near([0.41, 0, 0.02])
    assert centre(second.contact.points) == near([0.4, 0.21, 0.02])


def test_a_drawer_stays_on_its_slide(drawer):
    stage = edits.shift_terminal(drawer, (-0.1, 0.005, 0)).stages[0]
    assert same([centre(f) for f in stage.track], [(0.3 + 0.01 * i, 0, 0.02) for i in range(11)])


def test_a_door_stays_on_its_hinge(door):
    stage = edits.turn_terminal(door, 30).stages[0]
    for frame, angle in zip((*stage.track, stage.terminal), (0, 15, 30, 45, 60, 75, 90, 90)):
        assert same(frame, turned(door.entities["door"].keypoints, angle))


def test_closing_a_door_follows_an_edit_to_its_opening(door):
    program = edits.turn_terminal(edits.chain(door, edits.reverse(door)), 30, stage=0)
    leaf, closing = door.entities["door"].keypoints, program.stages[1]
    assert all(same(f, turned(leaf, 90 - 15 * i)) for i, f in enumerate(closing.track))
    assert same(closing.contact.points, turned(door.stages[0].contact.points, 90))


@pytest.mark.parametrize(
    ("name", "edit", "value", "words"),
    [
        ("drawer", edits.shift_terminal, (0, 0.05, 0), r"off its slide; shift it along \[1.0, 0"),
        ("drawer", edits.shift_terminal, (0.2, 0, 0), "0.1 m past its range"),
        ("drawer", edits.turn_terminal, 10, "shift it instead"),
        ("door", edits.shift_terminal, (0.05, 0, 0), "turn it instead"),
        ("door", edits.turn_terminal, 45, "rad past its range"),
        ("door", edits.turn_terminal, 200, "under 180"),
        ("cup", edits.shift_terminal, (50, 0, 0), "metres"),
        ("cup", edits.shift_terminal, (9.9, 0, 0), "in the result"),
        ("cup", edits.move_contact, (float("nan"), 0, 0), "nan"),
        ("cup", edits.rotate_contact, float("inf"), "inf"),
        ("cup", edits.drop_track, 1, "only stage 0"),
        ("stack", edits.select_stages, [0, 0], "each once"),
    ],
)
def test_an_impossible_edit_says_why(request, name, edit, value, words):
    with pytest.raises(EditError, match=words):
        edit(request.getfixturevalue(name), value)


def test_transform_moves_joints_and_the_table(drawer):
    program = replace(drawer, frame="table", table_z=0.0)
    moved = edits.transform(program, (0, 0, 0.1), 90, about=(0.3, 0), frame="base")
    assert centre(moved.stages[0].terminal) == near([0.3, 0.2, 0.12])
    joint = moved.entities["drawer"].joint
    assert (joint.axis, joint.origin) == ((0, 1, 0), (0.3, -0.3, 0.1))
    assert (moved.frame, moved.table_z) == ("base", 0.1)


def test_reverse_puts_it_back(cup):
    program = edits.reverse(cup)
    stage = program.stages[0]
    assert program.entities["cup"].keypoints == cup.stages[0].terminal
    assert (stage.terminal, stage.relative_to) == (cup.entities["cup"].keypoints, None)
    assert stage.track == cup.stages[0].track[::-1]
    assert centre(stage.contact.points) == near([0.5, 0.112, 0.07])


def test_reverse_starts_from_an_edited_terminal(case):
    program = case("edited-terminal")
    assert same(edits.reverse(program).stages[0].track[0], program.stages[0].terminal)


def test_reverse_pushes_from_the_other_side():
    contact = edits.reverse(templates.push((0.3, 0), (0.5, 0))).stages[0].contact
    assert centre(contact.points)[:2] == near([0.52, 0])


def test_reverse_counts_a_joint_from_its_new_start(drawer):
    assert edits.reverse(drawer).entities["drawer"].joint.range == near((-0.2, 0.1))


def test_reverse_waits_at_the_same_pose(pour):
    assert [(s.release, s.dwell_s) for s in edits.reverse(pour).stages] == [(False, 2), (True, 0)]


def test_reverse_keeps_the_table_where_it_was():
    lifted = edits.shift_terminal(templates.pick_and_place((0.4, 0), (0.5, 0)), (0, 0, 0.2))
    assert edits.reverse(lifted).table_height == 0


def test_drop_track(stack):
    assert [s.track for s in edits.drop_track(stack).stages] == [(), ()]
    assert [s.track for s in edits.drop_track(stack, 1).stages] == [stack.stages[0].track, ()]


def test_stages_before_a_selection_count_as_done(stack):
    program = edits.select_stages(stack, [1])
    assert program.stages == stack.stages[1:]
    assert program.entities["base"].keypoints == stack.stages[0].terminal


def test_reordered_stages_adapt(stack):
    assert centre(edits.select_stages(stack, [1, 0]).stages[0].terminal) == near([0.41, 0, 0.02])


def test_chain_finds_an_entity_where_it_was_left():
    first = templates.pick_and_place((0.4, 0), (0.4, 0.2), turn=90)
    second = templates.pick_and_place((0.7, 0), (0.6, -0.2))
    stage = edits.chain(first, second).stages[1]
    assert same(stage.track[0], first.stages[0].terminal)
    assert same(stage.contact.points, [(0.42, 0.2, 0.02), (0.38, 0.2, 0.02)])
    assert stage.terminal == second.stages[0].terminal


def test_chain_refuses_programs_that_disagree(cup, drawer, door):
    for first, second, words in [
        (cup, replace(cup, frame="table"), "frame"),
        (replace(cup, table_z=0.0), replace(cup, table_z=0.5), "table"),
        (cup, templates.push((0, 0), (1, 0), entity="cup"), "another size"),
        (drawer, templates.push((0, 0), (1, 0), entity="drawer"), "shape or joint"),
        (door, edits.transform(door, (0.2, 0, 0)), "somewhere else"),
        (with_stage(cup, release=False), drawer, "one hand"),
    ]:
        with pytest.raises(EditError, match=words):
            edits.chain(first, second)


def test_an_image_program_is_edited_in_pixels(case):
    program = case("image-frame")
    assert edits.shift_terminal(program, (100, 50)).stages[0].terminal[0] == (500, 50)
    assert edits.rotate_contact(program, 90).stages[0].contact.points == ((5, 0), (5, 10))
    assert edits.reverse(program).stages[0].terminal == program.entities["a"].keypoints
    with pytest.raises(EditError, match="image has none"):
        edits.shift_terminal(program, (1, 1, 1))
    with pytest.raises(EditError, match="calibration"):
        edits.transform(program, frame="base")


def test_a_drift_moves_with_its_contact_and_is_reversed(door):
    (stage,) = door.stages
    x, y, z = stage.contact.points[0]
    program = with_stage(door, contact=replace(stage.contact, drift=((x, y, z), (x, y, z - 0.03))))
    moved = edits.move_contact(program, (0, 0, 0.01)).stages[0].contact
    assert [point[2] for point in moved.drift] == near((z + 0.01, z - 0.02))
    back = edits.reverse(program).stages[0].contact
    assert [point[2] for point in back.drift] == near((z - 0.03, z))
    assert back.points[0] == near(back.drift[0])
