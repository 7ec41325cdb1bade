"""The ranges and seeds of the random pinch programs, in metres and degrees.

They are frozen: published figures refer to them, and a test pins the programs' digest. Pairs are
drawn uniformly, and a mapping gives the odds of each choice. The limits keep every program
possible for a Panda, whose hand opens 8 cm, is 20 cm wide and has its palm 4 cm above the pads.
"""

__all__ = ["COUNT", "DEV_SEED", "JITTER", "PUSH", "SEED"]

COUNT = 200
SEED = 71_000_000
"""Program `i` is drawn from `SEED + i`."""
DEV_SEED = 72_000_000
JITTER = 0.08
PUSH = 0.05

SHAPES = {"box": 0.45, "cylinder": 0.25, "vessel": 0.30}
BOX_PINCHED_SIDE = (0.02, 0.065)
BOX_OTHER_SIDE = (0.025, 0.12)
CYLINDER_DIAMETER = (0.025, 0.065)
SOLID_HEIGHT = (0.025, 0.14)
MAX_SLENDERNESS = 3.0
"""Height over the narrowest side."""
VESSEL_DIAMETER = (0.06, 0.14)
VESSEL_HEIGHT = (0.04, 0.11)
VESSEL_WALL = (0.003, 0.006)

GRASP_DEPTH = (0.012, 0.026)
"""Below the top, but never below half the height."""
GRASP_OFF_CENTRE = (-0.15, 0.15)
"""Along a box, as a share of its length."""
HEADING = (-180.0, 180.0)
TURNED = 0.6
TURN = (-90.0, 90.0)
MAX_WRIST_TURN = 130.0
"""The turn as seen from the arm, which swings from start to end as well."""

PLACE_RADIUS = (0.36, 0.65)
"""From the base to where an object starts or ends."""
PLACE_BEARING = (-65.0, 65.0)
WORKSPACE_RADIUS = (0.3, 0.7)
"""Holds every entity's centre and every track."""
BASE_ROOM = 0.22
TRAVEL = (0.1, 0.6)

FROM_SHELF = 0.12
ENDINGS = {"table": 0.3, "plate": 0.2, "block": 0.15, "bin": 0.17, "shelf": 0.18}
SEQUELS = {"none": 0.75, "another": 0.17, "again": 0.04, "stack": 0.04}
"""A second stage moves another object, moves the first again, or stacks another on it."""
PLATE_MARGIN = (0.02, 0.05)
"""Each margin is the room around the object, on every side."""
PLATE_HEIGHT = (0.008, 0.02)
BLOCK_MARGIN = (0.01, 0.04)
BLOCK_HEIGHT = (0.02, 0.08)
BIN_MARGIN = (0.05, 0.075)
BIN_HEIGHT = (0.03, 0.08)
BIN_WALL = 0.005
BIN_ABOVE_GRASP = 0.015
"""How far a bin's rim may rise above the grasp, and so pass under the palm."""
SHELF_MARGIN = (0.03, 0.08)
START_SHELF_SIDE = (0.24, 0.3)
SHELF_HEIGHT = (0.06, 0.2)
MIN_STACK_BASE = 0.045
MAX_STACK_OVERHANG = 0.01

OBSTACLES = {0: 0.35, 1: 0.45, 2: 0.2}
"""How many stand between the first stage's start and end."""
BYSTANDERS = {0: 0.5, 1: 0.3, 2: 0.2}
"""How many more stand anywhere."""
OBSTACLE_SHAPES = {"box": 0.6, "cylinder": 0.4}
OBSTACLE_FIXED = 0.5
OBSTACLE_SIDE = (0.04, 0.12)
OBSTACLE_HEIGHT = (0.04, 0.2)
OBSTACLE_ALONG = (0.25, 0.75)
OBSTACLE_ASIDE = (-0.09, 0.09)

GAP = 0.03
"""Between any two things, unless one rests on the other."""
HAND_ROOM = 0.11
"""Around each grasp and release, from anything taller than the grasp."""
WRIST_HEIGHT = 0.13
WRIST_ROOM = 0.16
"""The same, from anything that rises more than `WRIST_HEIGHT` above the grasp."""

CORRIDOR = 0.15
"""A track clears everything this near to the carried object's way."""
CLEARANCE = (0.03, 0.06)
BOW = (-0.04, 0.04)
"""The carry's sideways bulge."""
CORNER = (0.0, 0.03)
"""How far the lift and the descent are rounded into the carry."""
FRAME_SPACING = 0.01
