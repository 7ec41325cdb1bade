"""The compiler, on demonstrations by a gripper whose fingertips are known."""

import numpy as np
import pytest
from effect_perception import Demonstration, Hand, Touch, compile_program
from effect_spec import Entity, Joint
from scipy.spatial.transform import Rotation

CORNERS = 2.0 * np.indices((2, 2, 2)).reshape(3, 8).T - 1
X, Y, Z = np.eye(3)
PIVOT = np.array([0.5, 0.0, 0.1])
BAR = PIVOT + 0.06 * X + CORNERS * (0.06, 0.01, 0.01)


def compiled(entity, frames):
    tracks, hands = zip(*frames, strict=True)
    demo = Demonstration({"it": entity}, {"it": np.array(tracks)}, hands)
    return compile_program(demo).stages


def cranked(slide, lean=0.0, stroke=0.0):
    """A closed hand comes in along x and gives a bar a quarter turn, sliding toward its pivot."""
    frames = []
    for gap in np.linspace(0.1, 0.005, 20):
        pointing = Rotation.from_rotvec(Y * lean * gap / 0.1).apply(-Z)
        frames.append((BAR, Hand((), np.tile(PIVOT + (0.1 + gap) * X, (2, 1)), pointing)))
    for step, share in enumerate(np.clip(np.linspace(0, 1.3, 66), 0, 1)):
        turn = Rotation.from_rotvec(share * np.pi / 2 * Z)
        tip = PIVOT + turn.apply((0.1 - slide * share) * X) + stroke * (step % 2) * Z
        touch = Touch("it", tip, turn.apply(Y))
        frames.append((turn.apply(BAR - PIVOT) + PIVOT, Hand((touch,), np.tile(tip, (2, 1)), -Z)))
    entity = Entity(tuple(map(tuple, BAR)), joint=Joint("hinge", (0, 0, 1), tuple(PIVOT)))
    return compiled(entity, frames)[0].contact


def test_a_contact_that_slides_has_a_drift_and_the_way_that_the_hand_came():
    contact = cranked(0.04)
    expected = PIVOT + np.outer(np.linspace(0.1, 0.06, len(contact.drift)), X)
    np.testing.assert_allclose(contact.drift, expected, atol=0.002)
    np.testing.assert_allclose(contact.approach, -X, atol=0.1)
    assert contact.mode == "push"


@pytest.mark.parametrize(
    "how",
    [{"slide": 0.005}, {"slide": 0.04, "lean": 0.8}, {"slide": 0.04, "stroke": 0.02}],
    ids=["stays", "turns", "strokes"],
)
def test_a_hand_that_stays_turns_or_strokes_gives_one_contact(how):
    assert cranked(**how).drift == ()


@pytest.mark.parametrize(("gap", "modes"), [(0.02, ["pinch"]), (0.08, ["pinch", "push"])])
def test_what_hangs_against_one_closed_finger_is_still_carried(gap, modes):
    pot = np.array([0.5, 0.0, 0.03]) + 0.03 * CORNERS
    frames = [(pot, Hand((), pot.mean(0) + 0.2 * Z + np.outer([-0.04, 0.04], Y), -Z))] * 10
    lift, across = np.outer(np.linspace(0, 0.1, 20), Z), np.outer(np.linspace(0, 0.2, 30), Y)
    for step, shift in enumerate([*lift, *(0.1 * Z + across)]):
        half, fingers = (0.01, 2) if step < 20 else (gap / 2, 1)
        tips = pot.mean(0) + shift + np.outer([-half, half], Y)
        touches = (Touch("it", tips[0], Y), Touch("it", tips[1], -Y))[:fingers]
        frames.append((pot + shift, Hand(touches, tips, -Z)))
    stages = compiled(Entity(tuple(map(tuple, pot))), frames)
    assert [stage.contact.mode for stage in stages] == modes
    np.testing.assert_allclose(stages[-1].terminal, frames[-1][0], atol=0.002)
