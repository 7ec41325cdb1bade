"""Round things from outlines that are drawn here, at two rests."""

from itertools import pairwise

import numpy as np
import pytest
from effect_perception.camera import Intrinsics

cv2 = pytest.importorskip("cv2", reason="needs the video extra")
from effect_perception.recording.masks import Patch  # noqa: E402
from effect_perception.recording.monocular.stacking import stacked  # noqa: E402
from effect_perception.recording.outlines import Outline  # noqa: E402
from effect_perception.recording.rests import Move  # noqa: E402
from effect_perception.recording.scene import Viewpoint  # noqa: E402
from effect_perception.recording.sightings import Sighting, TrackError  # noqa: E402

START, END = np.array([0.5, -0.1, 0]), np.array([0.5, 0.12, 0])
TURNS = np.linspace(0, 2 * np.pi, 90)


def drawn(view, profile, foot, handle):
    """`profile` has radius and height in millimetres, from the foot up."""
    rings = [
        view.project(foot + np.column_stack([r * np.cos(TURNS), r * np.sin(TURNS), z + 0 * TURNS]))
        for r, z in np.array(profile) / 1000
    ]
    canvas = np.zeros((view.lens.height, view.lens.width), np.uint8)
    for band in pairwise(rings):
        hull = cv2.convexHull(np.round(16 * np.concatenate(band)).astype(np.int32))
        cv2.fillConvexPoly(canvas, hull, 1, cv2.LINE_8, 4)
    if handle:
        x, y = np.round(view.project(foot + np.array([0.012, 0.05, 0.05]))).astype(int)
        cv2.circle(canvas, (int(x), int(y)), 20, 1, cv2.FILLED)
    return Patch.of(canvas > 0)


def end_of(view, profile, handle=False):
    seen = [
        Sighting(0, drawn(view, profile, START, False)),
        Sighting(30, drawn(view, profile, END, handle)),
    ]
    outline = Outline(np.empty((0, 2)), seen, np.zeros((2, 4)), [Move(0, 1)], [0, 1])
    return stacked({"it": outline}, view, {}, np.zeros((480, 640, 3), np.uint8))["it"].now.centre


@pytest.fixture(scope="module")
def view(camera_pose):
    return Viewpoint(Intrinsics.from_fov(640, 480, 42), camera_pose, 0.0, "base")


@pytest.mark.parametrize(
    ("profile", "handle", "within"),
    [
        ([(40, 0), (40, 90)], True, 0.003),
        ([(28, 0), (42, 100)], False, 0.003),
        ([(25, 0), (25, 80), (12, 110), (12, 150)], False, 0.003),
        ([(30, 0), (52, 20), (62, 42), (65, 62)], False, 0.008),
        ([(48, 0), (66, 36)], False, 0.02),
        ([(50, 0), (50, 10)], False, 0.006),
    ],
    ids=["mug", "cup", "bottle", "bowl", "dish", "mat"],
)
def test_it_ends_where_it_is(view, profile, handle, within):
    true = END + np.array([0, 0, profile[-1][1] / 2000])
    assert np.linalg.norm(end_of(view, profile, handle) - true) < within


def test_what_is_seen_from_straight_above_has_no_height_and_is_reported():
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = 0.5, 0, 0.9
    view = Viewpoint(Intrinsics.from_fov(640, 480, 42), pose, 0.0, "base")
    with pytest.raises(TrackError, match=r"frame 30.*place open.*Lower the camera"):
        end_of(view, [(25, 0), (45, 90)])
