"""The tracker on ray-cast scenes of boxes and cylinders, with a depth sensor's noise."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from effect_perception.camera import Frame, Intrinsics
from effect_perception.camera.noise import with_sensor_noise
from effect_perception.live import Click, FindError, Gripper, Patience, Tracker, View
from effect_perception.poses import Poses, as_points
from effect_spec import Contact, Entity, Joint, Program, Stage, edits
from scipy.spatial.transform import Rotation

LENS = Intrinsics.from_fov(320, 240, 40)
FRONT, BEHIND = (1.0, -0.15, 0.5), (0.05, 0.35, 0.5)
RED, BLUE, GREY, WOOD = (0.8, 0.2, 0.15), (0.15, 0.3, 0.8), (0.6, 0.6, 0.6), (0.8, 0.7, 0.5)
DOWN = np.diag([1.0, -1, -1])


@dataclass(frozen=True)
class Solid:
    centre: tuple
    size: tuple
    colour: tuple = RED
    degrees: float = 0.0
    shape: str = "box"

    @property
    def pose(self):
        turn = Rotation.from_euler("z", self.degrees, degrees=True).as_matrix()
        return Poses(np.array(self.centre, float), turn, np.array(self.size) / 2)

    def moved(self, x=0.0, y=0.0, z=0.0, degrees=0.0):
        centre = tuple(np.add(self.centre, (x, y, z)))
        return replace(self, centre=centre, degrees=self.degrees + degrees)

    def entity(self, **fields):
        fields = {"appearance": {"color": self.colour}} | fields
        return Entity(as_points(self.pose.keypoints()), self.shape, **fields)

    def hits(self, eye, rays):
        pose = self.pose
        start, way = pose.to_own(eye) / pose.half, rays @ pose.axes / pose.half + 1e-12
        ends = np.array([(-1 - start) / way, (1 - start) / way])
        near, far = ends.min(0), ends.max(0)
        if self.shape == "cylinder":
            a, b = (way[:, :2] ** 2).sum(1), way[:, :2] @ start[:2]
            square = b**2 - a * (start[:2] @ start[:2] - 1)
            root = np.sign(square) * np.sqrt(np.abs(square))
            near[:, :2], far[:, :2] = ((-b - root) / a)[:, None], ((-b + root) / a)[:, None]
        first = near.max(1)
        return np.where((first < far.min(1)) & (first > 0), first, np.inf), near.argmax(1)


BLOCK = Solid((0.5, -0.08, 0.025), (0.08, 0.05, 0.05))
PLATE = Solid((0.5, 0.1, 0.006), (0.12, 0.12, 0.012), BLUE, shape="cylinder")
SCREEN = Solid((0.7, -0.11, 0.17), (0.01, 0.14, 0.34), GREY)


def view(solids, time=0.0, eye=FRONT, camera="front"):
    forward = np.subtract((0.5, 0, 0.04), eye)
    right = np.cross(forward, (0, 0, 1))
    axes = np.array([right, np.cross(forward, right), forward])
    pose = np.eye(4)
    pose[:3] = np.column_stack([(axes / np.linalg.norm(axes, axis=1)[:, None]).T, eye])
    rays = LENS.rays.reshape(-1, 3) @ pose[:3, :3].T
    depth, colour = -eye[2] / rays[:, 2], np.tile(WOOD, (len(rays), 1))
    for solid in solids:
        offset = np.subtract(solid.centre, eye)
        miss = offset @ offset - (rays @ offset) ** 2 / (rays**2).sum(1)
        near = np.flatnonzero(miss < np.square(solid.size).sum() / 4)
        distance, face = solid.hits(np.array(eye), rays[near])
        hit = distance < depth[near]
        depth[near[hit]] = distance[hit]
        colour[near[hit]] = np.outer(np.array([0.8, 0.7, 1])[face[hit]], solid.colour)
    color = (255 * colour).astype(np.uint8).reshape(240, 320, 3)
    frame = Frame(color, time, depth.astype(np.float32).reshape(240, 320), LENS)
    return View(with_sensor_noise(frame, np.random.default_rng(round(100 * time))), pose, camera)


def program(mode="pinch", support="plate", **entities):
    entities = entities or {"block": BLOCK.entity(), "plate": PLATE.entity()}
    name, entity = next(iter(entities.items()))
    centre = np.mean(entity.keypoints, axis=0)
    contact = Contact(as_points(centre + np.outer([-1, 1], [0, 0.025, 0])), mode)
    terminal = as_points(np.add(entity.keypoints, (0, 0.18, 0.012)))
    relative_to = support if support in entities else None
    return Program(entities, (Stage(name, contact, terminal, (), relative_to),), table_z=0.0)


def error_mm(estimate, solid):
    return 1e3 * np.linalg.norm(estimate.keypoints - solid.pose.keypoints(), axis=1).max()


def hand_at(solid, opening=0.05, squeezing=True):
    return Gripper(np.array(solid.centre), DOWN, opening, squeezing)


def holding(opening=0.05):
    tracker = Tracker(program(), [view([BLOCK, PLATE])])
    for time in (0.05, 0.1):
        tracker.update([], time, hand_at(BLOCK, opening))
    return tracker


@pytest.mark.parametrize("degrees", [-70, 0, 35])
def test_moved_entities_are_found_in_the_programs_corner_order(degrees):
    block, plate = BLOCK.moved(0.06, -0.03, degrees=degrees), PLATE.moved(-0.07, 0.02)
    found = Tracker(program(), [view([block, plate])]).update([], 0.0)
    assert error_mm(found["block"], block) < 2.5
    assert error_mm(found["plate"], plate) < 2.5


def test_a_table_program_takes_its_corner_order_from_the_layout():
    written = edits.transform(program(), (2, 1, 0.7), degrees=160, frame="table")
    found = Tracker(written, [view([BLOCK, PLATE])]).update([], 0.0)
    assert error_mm(found["block"], BLOCK) < 2.5


def test_an_entity_is_found_standing_on_another():
    block = BLOCK.moved(0, 0.18, 0.012)
    found = Tracker(program(), [view([block, PLATE])]).update([], 0.0)
    assert error_mm(found["block"], block) < 3
    assert error_mm(found["plate"], PLATE) < 3


@pytest.mark.parametrize(
    "other",
    [
        replace(BLOCK, colour=BLUE),
        replace(BLOCK, size=(0.07, 0.07, 0.05), shape="cylinder"),
        Solid((0.5, -0.08, 0.05), (0.08, 0.05, 0.1)),
    ],
    ids=["colour", "shape", "height"],
)
def test_an_unlike_thing_in_its_written_place_is_passed_over(other):
    block = BLOCK.moved(0.13, 0.03)
    found = Tracker(program(), [view([other, block, PLATE])]).update([], 0.0)
    assert error_mm(found["block"], block) < 2.5


def test_twins_need_a_click_and_each_suggested_click_picks_one():
    twins = [BLOCK.moved(-0.07), BLOCK.moved(0.08, degrees=20)]
    views = [view([*twins, PLATE])]
    with pytest.raises(FindError, match="More than one thing") as caught:
        Tracker(program(), views)
    picked = []
    for x, y in re.findall(r"--click block (\d+) (\d+)", str(caught.value)):
        found = Tracker(program(), views, {"block": Click(int(x), int(y))}).update([], 0.0)
        picked += [i for i, twin in enumerate(twins) if error_mm(found["block"], twin) < 2.5]
    assert sorted(picked) == [0, 1]


@pytest.mark.parametrize(
    ("solids", "clicks", "message"),
    [
        ([PLATE], {}, "'block', a 8.0 x 5.0 x 5.0 cm box, is not in view"),
        ([BLOCK, PLATE], {"block": Click(10, 230)}, "is on nothing"),
        ([BLOCK, PLATE], {"block": Click(10, 300)}, "outside the 320 x 240 image"),
        ([BLOCK, PLATE], {"block": Click(float("nan"), 3)}, "outside the 320 x 240 image"),
        ([BLOCK, PLATE], {"block": Click(1, 1, "top")}, "the cameras are front"),
        ([BLOCK, PLATE], {"brick": Click(1, 1)}, r"one of \['block', 'plate'\]"),
    ],
)
def test_what_cannot_be_found_is_named(solids, clicks, message):
    with pytest.raises(FindError, match=message):
        Tracker(program(), [view(solids)], clicks)


def test_a_wrong_table_height_is_named():
    with pytest.raises(FindError, match=r"nothing flat is at the program's z = 0\.300"):
        Tracker(replace(program(), table_z=0.3), [view([BLOCK, PLATE])])


def test_a_coaster_too_thin_for_depth_is_found_and_missed_by_its_colour():
    coaster = replace(PLATE, centre=(0.5, 0.1, 0.0015), size=(0.1, 0.1, 0.003))
    written = program(block=BLOCK.entity(), plate=coaster.entity())
    tracker = Tracker(written, [view([BLOCK, coaster.moved(0.04)])])
    assert error_mm(tracker.update([], 0.0)["plate"], coaster.moved(0.04)) < 4
    assert tracker.update([view([BLOCK], 0.1)], 0.1)["plate"].status == "lost"


def test_a_slow_turn_keeps_the_corner_order_and_a_still_entity_does_not_drift():
    tracker = Tracker(program(), [view([BLOCK, PLATE])])
    plate = tracker.update([], 0.0)["plate"].keypoints
    for step in range(1, 16):
        block = BLOCK.moved(0.005 * step, degrees=10 * step)
        found = tracker.update([view([block, PLATE], step / 20)], step / 20)
        assert error_mm(found["block"], block) < 4
    assert np.array_equal(found["plate"].keypoints, plate)


@pytest.mark.parametrize("shift", [(0.03, 0), (0, -0.05), (-0.15, 0.03)])
def test_a_sudden_shove_is_caught_in_one_frame(shift):
    tracker, block = Tracker(program(), [view([BLOCK, PLATE])]), BLOCK.moved(*shift, degrees=15)
    found = tracker.update([view([block, PLATE], 0.1)], 0.1)
    assert (found["block"].status, error_mm(found["block"], block) < 4) == ("seen", True)


def test_a_cube_keeps_its_corner_order_whichever_way_it_is_shoved():
    cube = replace(BLOCK, size=(0.05, 0.05, 0.05))
    tracker = Tracker(program(cube=cube.entity()), [view([cube])])
    for step in range(1, 25):
        metres = (0.025, 0.0375, 0.05)[step % 3]
        cube = cube.moved(metres * np.cos(2.4 * step), metres * np.sin(2.4 * step))
        assert error_mm(tracker.update([view([cube], step / 10)], step / 10)["cube"], cube) < 10


def test_a_bottle_is_followed_by_the_shape_that_it_was_seen_to_have():
    body = Solid((0.5, -0.08, 0.04), (0.06, 0.06, 0.08), shape="cylinder")
    neck = Solid((0.5, -0.08, 0.115), (0.022, 0.022, 0.07), shape="cylinder")
    whole = Solid((0.5, -0.08, 0.075), (0.06, 0.06, 0.15), shape="cylinder")
    tracker = Tracker(program(bottle=whole.entity()), [view([body, neck])])
    for step in range(1, 13):
        parts = [part.moved(y=0.02 * step) for part in (body, neck)]
        found = tracker.update([view(parts, step / 20)], step / 20)["bottle"]
    assert error_mm(found, whole.moved(y=0.24)) < 5


def test_a_move_toward_the_camera_is_not_taken_for_something_in_front():
    block = replace(BLOCK, centre=(0.5, -0.08, 0.028), size=(0.09, 0.056, 0.056))
    tracker = Tracker(program(), [view([block, PLATE])])
    start = tracker.update([], 0.0)["block"].keypoints
    for step in range(1, 5):
        found = tracker.update([view([block.moved(0.015 * step), PLATE], step / 10)], step / 10)
        shift = (found["block"].keypoints - start).mean(0)
        assert shift == pytest.approx((0.015 * step, 0, 0), abs=0.006)


def test_what_is_hidden_in_a_bin_goes_with_it():
    box = Solid((0.5, 0, 0.03), (0.16, 0.16, 0.06), BLUE, shape="bin")
    walls = [replace(box, size=(0.008, 0.16, 0.06)).moved(x) for x in (-0.076, 0.076)]
    walls += [replace(box, size=(0.16, 0.008, 0.06)).moved(y=y) for y in (-0.076, 0.076)]
    block = Solid((0.46, 0, 0.028), (0.04, 0.04, 0.04))
    solids = [*walls, Solid((0.5, 0, 0.004), (0.16, 0.16, 0.008), BLUE), block]
    tracker = Tracker(program(block=block.entity(), bin=box.entity(wall=0.008)), [view(solids)])
    solids.append(Solid((0.49, 0, 0.065), (0.1, 0.08, 0.004), GREY))
    for step in range(1, 4):
        moved = [solid.moved(y=0.01 * step) for solid in solids]
        found = tracker.update([view(moved, step / 10)], step / 10)["block"]
    assert found.status == "hidden"
    assert error_mm(found, block.moved(y=0.03)) < 3


def test_what_is_held_out_of_sight_follows_the_hand():
    tracker, lifted = holding(), BLOCK.moved(0.01, 0, 0.08)
    found = tracker.update([view([lifted, PLATE, SCREEN], 0.5)], 0.5, hand_at(lifted))["block"]
    assert (found.status, found.age_s) == ("held", 0.5)
    assert error_mm(found, lifted) < 2.5
    later = found.keypoints_with(hand_at(lifted.moved(z=0.02)))
    np.testing.assert_allclose(later - found.keypoints, [[0, 0, 0.02]] * 8, atol=1e-9)


def test_a_late_frame_is_matched_to_where_the_hand_was():
    tracker, then, now = holding(), BLOCK.moved(z=0.05), BLOCK.moved(z=0.08)
    late = replace(view([then, PLATE], 0.3), gripper=hand_at(then))
    assert error_mm(tracker.update([late], 0.4, hand_at(now))["block"], now) < 3


@pytest.mark.parametrize("rise", [0.008, 0.04])
def test_a_slip_is_not_taken_for_a_carry(rise):
    tracker = holding()
    for step in range(1, round(0.12 / rise)):
        time, hand = 0.1 + step / 10, hand_at(BLOCK.moved(z=rise * step))
        found = tracker.update([view([BLOCK, PLATE], time)], time, hand)["block"]
        assert error_mm(found, BLOCK) < 5
    assert found.grasp is None


def test_fingers_that_closed_on_air_carry_nothing_even_out_of_sight():
    hand = hand_at(BLOCK.moved(z=0.08), opening=0.0)
    found = holding(0.0).update([view([BLOCK, PLATE, SCREEN], 0.5)], 0.5, hand)["block"]
    assert found.status == "hidden"
    assert error_mm(found, BLOCK) < 2.5


def test_a_dropped_entity_is_found_where_it_landed():
    tracker, high, landed = holding(), BLOCK.moved(-0.05, 0, 0.12), BLOCK.moved(-0.07, 0.01)
    tracker.update([view([high, PLATE], 0.3)], 0.3, hand_at(high))
    found = tracker.update([view([landed, PLATE], 0.5)], 0.5, hand_at(high, 0.0))["block"]
    assert error_mm(found, landed) < 4


def test_what_is_pushed_out_of_sight_stays_ahead_of_the_fingers():
    tracker = Tracker(program("push"), [view([BLOCK, PLATE])])
    for step in range(1, 8):
        hand = hand_at(BLOCK.moved(-0.06 + 0.01 * step), 0.0)
        found = tracker.update([], step / 20, hand)["block"]
    assert error_mm(found, BLOCK.moved(0.05)) < 3


def test_a_second_camera_sees_what_is_hidden_from_the_first():
    def views(solids, time):
        return [view(solids, time), view(solids, time, BEHIND, "behind")]

    tracker, block = Tracker(program(), views([BLOCK, PLATE, SCREEN], 0.0)), BLOCK.moved(-0.03)
    assert error_mm(tracker.update(views([block, PLATE, SCREEN], 0.1), 0.1)["block"], block) < 3


def test_a_removed_entity_is_lost_and_never_becomes_its_twin():
    twin = BLOCK.moved(0.12)
    tracker = Tracker(program(), [view([BLOCK, twin, PLATE])])
    for time in (0.1, 0.6, 1.2):
        assert tracker.trouble(time - 0.11) is None
        assert tracker.update([view([twin, PLATE], time)], time)["block"].status == "lost"
    assert tracker.trouble(1.2).kind == "lost"
    assert "'block' is no longer at (0.50" in tracker.trouble(1.2).message
    assert tracker.trouble(1.2, stage=1) is None
    back = BLOCK.moved(-0.04)
    assert error_mm(tracker.update([view([back, twin, PLATE], 1.3)], 1.3)["block"], back) < 3
    assert tracker.trouble(1.3) is None


@pytest.mark.parametrize("fault", ["none", "repeated", "covered", "not a number"])
def test_frames_that_say_nothing_new_make_the_track_stale(fault):
    first, later = view([BLOCK, PLATE]), view([BLOCK, PLATE], 0.6)
    blank = np.full((240, 320), 0 if fault == "covered" else np.nan, np.float32)
    empty = replace(later, frame=replace(later.frame, depth=blank))
    tracker = Tracker(program(), [first])
    found = tracker.update({"none": [], "repeated": [first]}.get(fault, [empty]), 0.6)
    assert (found["block"].age_s, tracker.trouble(0.6).kind) == (0.6, "stale")
    tracker.update([later], 0.6)
    assert tracker.trouble(0.6) is None


def test_an_entity_that_stays_hidden_goes_stale():
    tracker = Tracker(program(), [view([BLOCK, PLATE])], patience=Patience(hidden_s=2))
    for time, kind in ((1.0, None), (3.0, "stale")):
        tracker.update([view([BLOCK, PLATE, SCREEN], time)], time)
        assert getattr(tracker.trouble(time), "kind", None) == kind


def test_a_door_is_found_ajar_on_moved_furniture_and_followed_round_its_hinge():
    cupboard = Solid((0.42, 0, 0.08), (0.12, 0.16, 0.16), GREY)
    joint = Joint("hinge", (0, 0, 1), (0.49, 0.08, 0.08), (0, 1.6), "cupboard")

    def door(degrees, shift=0.0):
        x, y = 0.08 * np.sin(np.radians(degrees)), 0.08 - 0.08 * np.cos(np.radians(degrees))
        return Solid((0.49 + x, y + shift, 0.08), (0.012, 0.16, 0.14), RED, degrees)

    written = program(door=door(0).entity(joint=joint), cupboard=cupboard.entity(fixed=True))
    cupboard = cupboard.moved(y=0.03)
    tracker = Tracker(written, [view([cupboard, door(20, 0.03)])])
    for step, degrees in enumerate((20, 25, 30, 60)):
        found = tracker.update([view([cupboard, door(degrees, 0.03)], step / 10)], step / 10)
        assert error_mm(found["door"], door(degrees, 0.03)) < 5


def test_a_cube_that_was_compiled_a_little_oblong_is_not_given_a_quarter_turn():
    cube, oblong = (replace(BLOCK, size=(0.046, y, 0.045)) for y in (0.046, 0.051))
    for x in (-0.06, -0.02, 0.02, 0.06):
        seen = cube.moved(x, x / 2)
        found = Tracker(program(cube=oblong.entity()), [view([seen])]).update([], 0.0)
        assert error_mm(found["cube"], seen) < 8
