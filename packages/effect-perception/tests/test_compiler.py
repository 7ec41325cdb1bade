"""The compiler, on tracks that are scripted here."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from effect_perception import CompileError, Demonstration, Hand, Touch, compile_program
from effect_spec import Entity, Joint
from scipy.spatial.transform import Rotation

CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
X, Y, Z = np.eye(3)


def box(centre, half, **facts):
    return Entity(tuple(map(tuple, (CORNERS * half + centre).tolist())), **facts)


def centre(keypoints):
    return np.mean(keypoints, axis=-2)


def tilt(keypoints):
    up = np.subtract(keypoints[1], keypoints[0])
    return np.degrees(np.arccos(up[2] / np.linalg.norm(up)))


BLOCK = box((0.4, 0.0, 0.02), (0.03, 0.02, 0.02))
PLATE = box((0.4, 0.3, 0.005), (0.07, 0.07, 0.005), shape="cylinder")
BASKET = box((0.4, 0.3, 0.07), (0.08, 0.08, 0.07), shape="bin")
RUNNER = Joint("slide", (-1.0, 0.0, 0.0), (0.6, 0.0, 0.1), range=(0.0, 0.16))
DRAWER = box((0.6, 0.0, 0.1), (0.1, 0.1, 0.03), shape="bin", joint=RUNNER)


class Script:
    """Builds a demonstration frame by frame. The hand rides on whatever it touches."""

    def __init__(self, **entities):
        self.entities = entities
        self.now = {name: np.array(entity.keypoints) for name, entity in entities.items()}
        self.frames, self.hands, self.touching = [], [], {}
        self.wait()

    def record(self):
        touches = [
            Touch(name, point, pressing)
            for name, pairs in self.touching.items()
            for point, pressing in pairs
        ]
        self.frames.append(dict(self.now))
        self.hands.append(Hand(tuple(touches)))

    def wait(self, frames=12):
        for _ in range(frames):
            self.record()
        return self

    def touch(self, name, offset, pressing):
        self.touching.setdefault(name, []).append((centre(self.now[name]) + offset, pressing))
        return self

    def pinch(self, name, half_span=0.02 * Y, at=0 * Y):
        inward = half_span / np.linalg.norm(half_span)
        return self.touch(name, at - half_span, inward).touch(name, at + half_span, -inward).wait(4)

    def let_go(self):
        self.touching = {}
        return self

    def move(self, names, shift=0 * X, turn=0 * X, about=None, frames=15):
        step = Rotation.from_rotvec(np.radians(turn) / frames)
        shift = np.divide(shift, frames)
        for _ in range(frames):
            for name in names.split():
                pivot = centre(self.now[name]) if about is None else np.array(about)
                self.now[name] = step.apply(self.now[name] - pivot) + pivot + shift
                if name in self.touching:
                    self.touching[name] = [
                        (step.apply(point - pivot) + pivot + shift, step.apply(pressing))
                        for point, pressing in self.touching[name]
                    ]
            self.record()
        return self

    def carry(self, name, shift, lift=0.1):
        self.move(name, lift * Z).move(name, np.multiply(shift, X + Y))
        return self.move(name, (shift[2] - lift) * Z).let_go().wait()

    def demo(self):
        tracks = {name: np.array([frame[name] for frame in self.frames]) for name in self.entities}
        return Demonstration(self.entities, tracks, self.hands)

    def stages(self):
        return compile_program(self.demo()).stages


def block_onto_plate(**more):
    return Script(block=BLOCK, plate=PLATE, **more).pinch("block").carry("block", (0, 0.3, 0.01))


def test_a_carry_becomes_a_pinch_relative_to_its_support():
    (stage,) = block_onto_plate().stages()
    assert (stage.entity, stage.contact.mode, stage.relative_to) == ("block", "pinch", "plate")
    assert stage.release
    np.testing.assert_allclose(stage.contact.points, [(0.4, -0.02, 0.02), (0.4, 0.02, 0.02)])
    np.testing.assert_allclose(stage.terminal, np.add(BLOCK.keypoints, (0, 0.3, 0.01)), atol=1e-4)


def test_the_track_is_evenly_spaced_whatever_the_pace():
    script = Script(block=BLOCK).pinch("block").move("block", 0.1 * Z, frames=60).wait(40)
    (stage,) = (
        script.move("block", 0.2 * Y, frames=5).move("block", -0.1 * Z).let_go().wait().stages()
    )
    path = centre(stage.track)
    np.testing.assert_allclose(np.linalg.norm(np.diff(path, axis=0), axis=1), 0.0097, atol=4e-4)
    assert path[:, 2].max() == pytest.approx(0.12, abs=0.002)
    assert stage.relative_to is None


def test_the_fingertips_and_pointing_give_the_contact():
    demo = block_onto_plate().demo()
    pointing = np.array([0.6, 0.0, -0.8])
    hands = [
        Hand(hand.touches, centre(k) + 0.01 * Z + np.outer([-1, 1], Y) * gap, pointing)
        for hand, k in zip(demo.hand, demo.tracks["block"], strict=True)
        for gap in [0.02 if hand.touches else 0.04]
    ]
    contact = compile_program(replace(demo, hand=hands)).stages[0].contact
    np.testing.assert_allclose(contact.points, [(0.4, -0.02, 0.03), (0.4, 0.02, 0.03)])
    np.testing.assert_allclose(contact.approach, pointing)


@pytest.mark.parametrize("seed", range(3))
def test_a_cameras_noise_and_missed_touches_change_little(seed):
    demo, rng = block_onto_plate().demo(), np.random.default_rng(seed)
    tracks = {name: k + rng.normal(0, 0.003, k.shape) for name, k in demo.tracks.items()}
    hands = [
        Hand(tuple(Touch(t.entity, t.point) for t in hand.touches if rng.random() > 0.1))
        for hand in demo.hand
    ]
    (stage,) = compile_program(replace(demo, tracks=tracks, hand=hands)).stages
    assert (stage.entity, stage.contact.mode, stage.relative_to) == ("block", "pinch", "plate")
    np.testing.assert_allclose(centre(stage.terminal), (0.4, 0.3, 0.03), atol=0.004)
    assert len(stage.track) < 60


def test_with_no_hand_seen_a_lift_is_pinched_across_its_narrow_side():
    demo = block_onto_plate().demo()
    (stage,) = compile_program(replace(demo, hand=[Hand()] * len(demo.hand))).stages
    assert (stage.contact.mode, stage.relative_to) == ("pinch", "plate")
    np.testing.assert_allclose(stage.contact.points, [(0.4, -0.02, 0.02), (0.4, 0.02, 0.02)])


def test_bumps_are_not_stages():
    other = box((0.5, 0.0, 0.05), (0.02, 0.02, 0.05))
    script = Script(block=BLOCK, other=other)
    script.touch("other", -0.02 * X, X).move("other", 0.02 * X).let_go().wait()
    script.touch("other", -0.02 * X, X).move("other", (0.07, 0, -0.03), 90 * Y).let_go().wait()
    script.pinch("block").touch("other", -0.02 * Y, Y).move("block other", 0.08 * Y)
    del script.touching["other"]
    assert [stage.entity for stage in script.carry("block", (0, 0.2, 0)).stages()] == ["block"]


def test_a_bumped_support_does_not_move_the_terminal_off_it():
    script = Script(block=BLOCK, plate=PLATE)
    script.touch("plate", -0.07 * X, X).move("plate", 0.03 * X).let_go().wait()
    (stage,) = script.pinch("block").carry("block", (0.03, 0.3, 0.01)).stages()
    np.testing.assert_allclose(centre(stage.terminal), (0.4, 0.3, 0.03), atol=1e-4)


def test_a_regrasp_and_a_nudge_are_one_stage_with_the_main_grasp():
    script = Script(block=BLOCK).pinch("block", 0.03 * X).carry("block", (0, 0.04, 0), lift=0.02)
    script.pinch("block").carry("block", (0, 0.26, 0))
    (stage,) = script.touch("block", -0.03 * X, X).move("block", 0.06 * X).let_go().wait().stages()
    np.testing.assert_allclose(stage.contact.points, [(0.4, -0.02, 0.02), (0.4, 0.02, 0.02)])
    np.testing.assert_allclose(centre(stage.terminal), (0.46, 0.3, 0.02), atol=1e-4)


def test_an_entity_can_be_moved_again_after_another():
    script = block_onto_plate(other=box((0.6, 0.0, 0.02), (0.02, 0.02, 0.02)))
    script.pinch("other").carry("other", (0, -0.2, 0))
    stages = script.pinch("block").carry("block", (0.2, -0.5, 0.03)).stages()
    assert [(stage.entity, stage.relative_to) for stage in stages] == [
        ("block", "plate"),
        ("other", None),
        ("block", "other"),
    ]
    np.testing.assert_allclose(centre(stages[2].contact.points), (0.4, 0.3, 0.03), atol=1e-4)


def dropped(support, fall):
    script = Script(block=BLOCK, support=support).pinch("block").move("block", 0.18 * Z)
    script.move("block", 0.3 * Y).let_go().move("block", -fall * Z, frames=4)
    return script.wait().stages()[0]


def test_a_drop_into_a_container_ends_where_it_was_let_go():
    stage = dropped(BASKET, 0.17)
    assert stage.relative_to == "support"
    np.testing.assert_allclose(centre(stage.terminal), (0.4, 0.3, 0.2), atol=1e-4)
    assert 0.17 < stage.tolerance < 0.22


def test_a_crooked_insertion_is_lined_up_above_the_rim():
    script = Script(block=BLOCK, basket=BASKET).pinch("block").move("block", 0.25 * Z)
    script.move("block", 0.27 * Y, 20 * Z).move("block", (0, 0.03, -0.24), -20 * Z)
    (stage,) = script.let_go().wait().stages()
    track = np.array(stage.track)
    inside = track[(track[..., 2].min(1) < 0.14) & (centre(track)[:, 1] > 0.2)]
    assert len(inside) > 10
    np.testing.assert_allclose(inside[..., :2] - np.array(stage.terminal)[:, :2], 0, atol=0.002)


def test_a_drop_onto_a_surface_is_lowered():
    stage = dropped(PLATE, 0.17)
    np.testing.assert_allclose(centre(stage.track)[-8:, :2], [(0.4, 0.3)] * 8, atol=1e-3)
    assert centre(stage.terminal)[2] == pytest.approx(0.03, abs=1e-4)
    assert stage.tolerance is None


@pytest.mark.parametrize(("tipped", "kept"), [(25, 0), (100, 100)])
def test_sway_is_levelled_and_a_pour_is_kept(tipped, kept):
    script = Script(block=BLOCK).pinch("block").move("block", 0.15 * Z)
    script.move("block", 0.1 * Y, tipped * X).move("block", 0.1 * Y, -tipped * X)
    (stage,) = script.move("block", -0.15 * Z).let_go().wait().stages()
    assert max(map(tilt, stage.track)) == pytest.approx(kept, abs=8)


def test_a_near_miss_is_widened_and_the_ends_stay():
    wall = box((0.4, 0.15, 0.045), (0.2, 0.01, 0.045), fixed=True)
    (stage,) = block_onto_plate(wall=wall).stages()
    path = centre(stage.track)
    over = np.abs(path[:, 1] - 0.15) < 0.015
    np.testing.assert_allclose(path[over, 2] - 0.02 - 0.09, 0.025, atol=0.003)
    np.testing.assert_allclose(path[[0, -1]], [(0.4, 0.0, 0.02), (0.4, 0.3, 0.03)], atol=1e-4)


def test_under_an_overhang_the_approach_is_the_way_that_the_hand_came():
    shelf = box((0.5, 0.0, 0.2), (0.1, 0.1, 0.02), fixed=True)
    demo = Script(block=BLOCK, shelf=shelf).pinch("block").carry("block", (-0.2, 0, 0), 0.05).demo()
    came = np.array([0.5, 0.0, -np.sqrt(0.75)])
    hands = [
        Hand(hand.touches, centre(k) - came * away + np.outer([-1, 1], Y) * (0.02 + away / 9), -Z)
        for t, (hand, k) in enumerate(zip(demo.hand, demo.tracks["block"], strict=True))
        for away in [0.015 * max(12 - t, 0)]
    ]
    contact = compile_program(replace(demo, hand=hands)).stages[0].contact
    np.testing.assert_allclose(contact.approach, came, atol=1e-3)


def test_what_is_still_held_at_the_end_is_not_released():
    assert not Script(block=BLOCK).pinch("block").move("block", 0.1 * Z).wait().stages()[0].release


def test_a_rim_pinch_is_squared_up():
    bowl = box((0.4, 0.0, 0.03), (0.05, 0.05, 0.03), shape="vessel", wall=0.005)
    askew = 0.008 * np.array([np.sin(0.6), np.cos(0.6), 0.0])
    script = Script(bowl=bowl).pinch("bowl", askew, at=0.047 * Y).carry("bowl", (0.2, 0, 0))
    points = np.array(script.stages()[0].contact.points) - (0.4, 0.0, 0.0)
    np.testing.assert_allclose(np.arctan2(points[:, 0], points[:, 1]), 0.3, atol=0.01)
    np.testing.assert_allclose(points[:, 2], 0.044, atol=1e-4)


def test_a_push_keeps_its_place():
    script = Script(block=BLOCK).touch("block", -0.03 * X + 0.01 * Y, X).move("block", 0.15 * X)
    (stage,) = script.let_go().wait().stages()
    assert stage.contact.mode == "push"
    np.testing.assert_allclose(centre(stage.contact.points), (0.37, 0.01, 0.02), atol=1e-4)


@pytest.mark.parametrize(("wall_y", "contact_y"), [(-0.2, 0.23), (0.17, 0.3)])
def test_a_drag_becomes_a_push_where_there_is_room_behind(wall_y, contact_y):
    wall = box((0.4, wall_y, 0.15), (0.2, 0.02, 0.15), fixed=True)
    script = Script(plate=PLATE, wall=wall).touch("plate", 0.005 * Z, -Z).move("plate", 0.15 * Y)
    (stage,) = script.let_go().wait().stages()
    assert stage.contact.mode == "push"
    np.testing.assert_allclose(centre(stage.contact.points)[:2], (0.4, contact_y), atol=1e-4)


@pytest.mark.parametrize(("pulled", "stated"), [(0.08, 0.08), (0.145, 0.16)])
def test_a_hooked_drawer_leaves_out_its_contents_and_runs_to_a_near_stop(pulled, stated):
    script = Script(drawer=DRAWER, block=box((0.6, 0.0, 0.095), (0.02, 0.02, 0.02)))
    script.touch("drawer", -0.09 * X, -X).move("drawer block", -pulled * X).let_go().wait()
    (stage,) = script.stages()
    assert (stage.entity, stage.contact.mode) == ("drawer", "push")
    np.testing.assert_allclose(centre(stage.contact.points), (0.51, 0.0, 0.1), atol=1e-4)
    np.testing.assert_allclose(centre(stage.terminal), (0.6 - stated, 0.0, 0.1), atol=1e-4)


def test_open_put_in_and_close_are_three_stages():
    script = Script(drawer=DRAWER, block=box((0.3, 0.2, 0.02), (0.02, 0.02, 0.02)))
    script.touch("drawer", -0.09 * X, -X).move("drawer", -0.16 * X).let_go().wait()
    script.pinch("block").carry("block", (0.12, -0.2, 0.075), lift=0.2)
    script.touch("drawer", -0.1 * X, X).move("drawer block", 0.16 * X).let_go().wait()
    opened, put, closed = script.stages()
    assert (opened.entity, put.relative_to, closed.entity) == ("drawer",) * 3
    np.testing.assert_allclose(centre(put.terminal), (0.42, 0.0, 0.095), atol=1e-4)
    np.testing.assert_allclose(closed.terminal, DRAWER.keypoints, atol=1e-4)


def test_a_round_knob_is_turned_although_its_box_stays_put():
    hinge = Joint("hinge", (0.0, 0.0, 1.0), (0.4, 0.0, 0.0))
    knob = box((0.4, 0.0, 0.02), (0.02, 0.02, 0.02), shape="cylinder", joint=hinge)
    script = Script(knob=knob).pinch("knob", 0.01 * Y, at=0.008 * X).move("knob", turn=70 * Z)
    program = compile_program(script.let_go().wait().demo())
    (stage,) = program.stages
    assert stage.contact.mode == "pinch"
    assert not program.entities["knob"].is_symmetric
    np.testing.assert_allclose(centre(stage.contact.points)[:2], (0.4, 0.0), atol=1e-4)
    np.testing.assert_allclose(stage.terminal, script.now["knob"], atol=1e-4)


def test_a_door_swings_about_its_hinge():
    hinge = Joint("hinge", (0.0, 0.0, 1.0), (0.5, 0.2, 0.0))
    script = Script(door=box((0.5, 0.1, 0.1), (0.01, 0.1, 0.1), joint=hinge))
    script.touch("door", -0.01 * X - 0.08 * Y, X).move("door", turn=80 * Z, about=hinge.origin)
    (stage,) = script.let_go().wait().stages()
    radii = np.linalg.norm(centre(stage.track)[:, :2] - (0.5, 0.2), axis=1)
    np.testing.assert_allclose(radii, 0.1, atol=1e-4)
    np.testing.assert_allclose(stage.terminal, script.now["door"], atol=1e-4)


def test_a_short_press_counts_when_nothing_else_happens():
    slide = Joint("slide", (0.0, 0.0, -1.0), (0.4, 0.0, 0.05))
    script = Script(button=box((0.4, 0.0, 0.05), (0.02, 0.02, 0.01), joint=slide))
    (stage,) = script.touch("button", 0.01 * Z, -Z).move("button", -0.008 * Z).wait().stages()
    assert centre(stage.terminal)[2] == pytest.approx(0.042, abs=1e-4)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: replace(d, tracks={}), "None of .* was moved"),
        (lambda d: replace(d, hand=d.hand[:-1]), "has shape"),
        (lambda d: replace(d, hand=[]), "at least 3"),
        (lambda d: replace(d, rate_hz=0.0), "positive rate"),
        (lambda d: replace(d, entities={"plate": PLATE}), r"mentions \['block'\]"),
        (lambda d: replace(d, tracks={"block": d.tracks["block"] * np.nan}), "not finite"),
        (
            lambda d: replace(d, entities={**d.entities, "plate": Entity(PLATE.keypoints[:4])}),
            "8 corners",
        ),
    ],
)
def test_a_bad_demonstration_is_refused_with_its_cause(spoil, message):
    with pytest.raises(CompileError, match=message):
        compile_program(spoil(block_onto_plate().demo()))
