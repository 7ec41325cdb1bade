from itertools import combinations
from math import cos, dist, pi, sin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import effect_spec
from effect_spec import Contact, Entity, Joint, Program, Stage, edits
from effect_spec.motion import Motion

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

points = st.tuples(*[st.floats(-0.5, 0.5)] * 3)
sizes = st.tuples(*[st.floats(0.01, 0.3)] * 3)
angles = st.floats(-pi, pi) | st.sampled_from([0.0, pi / 2, pi])
poses = st.tuples(points, st.tuples(angles, angles, angles))
degrees = st.floats(-360, 360)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=3)
objects = st.dictionaries(
    st.text(max_size=3) | st.just("track"), scalars | st.lists(scalars, max_size=2), max_size=2
)
extensions = st.none() | objects | st.fixed_dictionaries({"nested": objects})


def place(local, pose):
    """By Euler angles, so as to share no arithmetic with the code under test."""
    placed = []
    for x, y, z in local:
        for angle in pose[1]:
            x, y, z = z, x * cos(angle) - y * sin(angle), x * sin(angle) + y * cos(angle)
        placed.append(tuple(a + b for a, b in zip((x, y, z), pose[0])))
    return tuple(placed)


def corners(size):
    x, y, z = size
    return [(i * x, j * y, k * z) for i in (-0.5, 0.5) for j in (-0.5, 0.5) for k in (-0.5, 0.5)]


@st.composite
def programs(draw):
    names = draw(st.lists(st.text('aé茶<&" .', max_size=3), min_size=1, max_size=2, unique=True))
    local = {f"e{name}": corners(draw(sizes)) for name in names}
    now = {name: place(box, draw(poses)) for name, box in local.items()}
    entities = {
        name: Entity(box, draw(st.sampled_from(["box", "vessel"])), extensions=draw(extensions))
        for name, box in now.items()
    }
    joint = Joint("slide", (1.0, 0.0, 0.0), (0.0, 0.0, 0.0), extensions=draw(extensions))
    entities["drawer"] = Entity(place(corners((0.1,) * 3), draw(poses)), joint=joint)
    stages = []
    for name in draw(st.lists(st.sampled_from(list(now)), min_size=1, max_size=3)):
        path = [place(local[name], pose) for pose in draw(st.lists(poses, min_size=1, max_size=3))]
        contact = Contact((now[name][1], now[name][3]), extensions=draw(extensions))
        support = draw(st.sampled_from([None, *(other for other in entities if other != name)]))
        track = (now[name], *path) if draw(st.booleans()) else ()
        stages.append(Stage(name, contact, path[-1], track, support, extensions=draw(extensions)))
        now[name] = path[-1]
    return Program(entities, tuple(stages), extensions=draw(extensions))


def gap(a, b):
    assert len(a) == len(b)
    return max(map(dist, a, b))


def all_points(program):
    frames = [entity.keypoints for entity in program.entities.values()]
    for stage in program.stages:
        frames += [stage.contact.points, *stage.track, stage.terminal]
    return [point for frame in frames for point in frame]


def assert_coherent(program, original):
    """Boxes are rigid, and each stage holds its entity by the same corners where it really is."""
    for index, stage in enumerate(program.stages):
        start = program.keypoints_before(index)[stage.entity]
        assert gap(stage.contact.points, (start[1], start[3])) < 1e-5
        box = original.entities[stage.entity].keypoints
        for frame in (*stage.track, stage.terminal):
            for i, j in combinations(range(8), 2):
                assert abs(dist(frame[i], frame[j]) - dist(box[i], box[j])) < 1e-6
        if stage.track:
            assert gap(stage.track[0], start) < 1e-5


@seeded
@given(sizes, poses, poses)
def test_the_motion_between_two_boxes_takes_one_to_the_other(size, first, second):
    before, after = place(corners(size), first), place(corners(size), second)
    motion = Motion.between(before, after)
    assert gap(motion.points(before), after) < 1e-7
    assert gap(motion.inverse().points(after), before) < 1e-7


@seeded
@given(programs())
def test_saving_and_loading_changes_nothing(program):
    text = effect_spec.dumps(program)
    assert effect_spec.loads(text.encode()) == program
    assert effect_spec.dumps(effect_spec.loads(text)) == text


@seeded
@given(programs(), points, degrees, st.integers(0, 2))
def test_terminal_edits_keep_the_program_coherent(program, offset, turn, index):
    index %= len(program.stages)
    shifted = edits.shift_terminal(program, offset, index)
    expected = place(program.stages[index].terminal, (offset, ()))
    assert gap(shifted.stages[index].terminal, expected) < 1e-8
    assert shifted.stages[:index] == program.stages[:index]
    assert_coherent(shifted, program)
    assert_coherent(edits.turn_terminal(program, turn, index), program)


@seeded
@given(programs(), points, degrees)
def test_a_transform_can_be_undone(program, offset, turn):
    moved = edits.transform(program, offset, turn)
    assert_coherent(moved, program)
    back = edits.transform(moved, [-value for value in offset], -turn, about=offset)
    assert gap(all_points(back), all_points(program)) < 1e-7


@seeded
@given(programs(), degrees)
def test_rotating_a_contact_keeps_its_width_and_heights(program, turn):
    old = program.stages[-1].contact.points
    new = edits.rotate_contact(program, turn).stages[-1].contact.points
    assert dist(*new) == pytest.approx(dist(*old), abs=1e-8)
    assert [point[2] for point in new] == pytest.approx([point[2] for point in old], abs=1e-8)


@seeded
@given(programs())
def test_reversing_twice_changes_nothing(program):
    backward = edits.reverse(program)
    assert_coherent(backward, program)
    assert gap(all_points(edits.reverse(backward)), all_points(program)) < 1e-6


@seeded
@given(programs(), st.data())
def test_selecting_and_chaining_keep_the_program_coherent(program, data):
    indices = range(len(program.stages))
    assert edits.select_stages(program, indices) == program
    parts = [edits.select_stages(program, [index]) for index in indices]
    assert edits.chain(*parts).stages == program.stages
    chosen = data.draw(st.lists(st.sampled_from(indices), min_size=1, unique=True))
    assert_coherent(edits.select_stages(program, chosen), program)
    assert_coherent(edits.chain(program, program), program)


@seeded
@given(programs(), points, degrees)
def test_extensions_survive_every_edit(program, offset, turn):
    def carried(p):
        holders = [p, p.entities["drawer"].joint, *p.entities.values(), *p.stages]
        return [holder.extensions for holder in holders + [stage.contact for stage in p.stages]]

    edited = edits.turn_terminal(edits.shift_terminal(program, offset, 0), turn, 0)
    edited = edits.rotate_contact(edits.move_contact(edited, offset), turn)
    edited = edits.reverse(edits.drop_track(edits.reverse(edits.transform(edited, offset, turn))))
    edited = edits.select_stages(edits.chain(edited, edited), range(len(program.stages)))
    assert carried(effect_spec.loads(effect_spec.dumps(edited))) == carried(program)
