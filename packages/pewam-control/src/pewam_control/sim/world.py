"""The MuJoCo model of a program's entities on a table, with an arm and its hand."""

from collections.abc import Mapping

import mujoco
import numpy as np
from effect_spec import Entity, Joint, Program

from pewam_control.geometry import UP, Array, Box, norm, unit
from pewam_control.protocols import STEP_S, SetupError
from pewam_control.sim.arm import Arm, quaternion
from pewam_control.sim.mjcf import FLANGE, arm_spec, hand_spec
from pewam_control.sim.shapes import HOLLOW, Part, box_of, parts_of

__all__ = [
    "ARM_CONTYPE",
    "FRICTION",
    "SUBSTEPS",
    "add_scene",
    "body_name",
    "build_world",
    "colour_of",
    "light_up",
]

SUBSTEPS = 20
FRICTION = 0.5
_MASS_KG = (0.02, 0.35)
# Collision classes, as MuJoCo's bit masks.
_BASE, _ARM, _FREE, _JOINTED, _CYLINDER = 1, 2, 4, 8, 16
ARM_CONTYPE = _ARM
_PALETTE = (
    (0.16, 0.47, 0.80),
    (0.96, 0.94, 0.90),
    (0.85, 0.33, 0.27),
    (0.30, 0.65, 0.45),
    (0.55, 0.42, 0.75),
    (0.93, 0.72, 0.25),
)
_FURNITURE = (0.52, 0.55, 0.60)
_GEOM = mujoco.mjtGeom


def body_name(program: Program, name: str) -> str:
    """Numbered, since an entity's own name may be any text."""
    return f"entity{list(program.entities).index(name)}"


def build_world(
    program: Program,
    offsets: Mapping[str, Array],
    arm: Arm,
    *,
    visuals: bool = False,
    rotations: Mapping[str, Array] | None = None,
) -> mujoco.MjModel:
    """The arm's joints come first, then the two fingers, then the entities'.

    `rotations` replace those of the entities that have no parent.
    """
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep = STEP_S / SUBSTEPS
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    option.impratio = 30
    option.tolerance = 1e-7
    # Newer releases find several contacts between convex shapes by default, and have no such flag.
    option.enableflags |= int(getattr(mujoco.mjtEnableBit, "mjENBL_MULTICCD", 0))
    _add_arm(spec, arm, visuals)
    add_scene(spec, program, offsets)
    for name, rotation in (rotations or {}).items():
        joint = program.entities[name].joint
        if not (joint and joint.parent):
            spec.body(body_name(program, name)).quat = quaternion(rotation)
    try:
        model = spec.compile()
    except ValueError as error:
        raise SetupError(f"MuJoCo cannot build this scene: {str(error).strip()}") from None
    # Stiff contacts everywhere, or a 40 N pinch would sink into a light 4 mm wall.
    model.geom_solref[:] = (2 * option.timestep, 1.0)
    model.geom_solimp[:, :3] = (0.99, 0.999, 0.001)
    return model


def add_scene(spec: mujoco.MjSpec, program: Program, offsets: Mapping[str, Array]) -> None:
    """The table and the entities. They meet any geom whose `contype` is `ARM_CONTYPE`."""
    _add_table(spec, program.table_height)
    bodies: dict[str, mujoco.MjsBody] = {}
    for name in program.entities:
        _add_entity(spec, program, name, offsets, bodies)
    _free_joints_from_their_frames(spec, program)


def light_up(model: mujoco.MjModel) -> None:
    """Set a world's lighting and detail for drawing."""
    model.vis.headlight.ambient, model.vis.headlight.diffuse = [0.45] * 3, [0.3] * 3
    model.vis.headlight.specular = [0.1] * 3
    model.vis.quality.shadowsize = 2048
    model.vis.quality.numslices, model.vis.quality.numstacks = 24, 12
    model.stat.extent, model.stat.center = 1.2, (0.35, 0.0, 0.2)


def _add_arm(spec: mujoco.MjSpec, arm: Arm, visuals: bool) -> None:
    robot = arm_spec(arm.robot, visuals=visuals)
    for key in robot.keys:
        key.qpos, key.qvel, key.ctrl, key.act = [], [], [], []
    for actuator in robot.actuators:
        actuator.gainprm[:] = actuator.biasprm[:] = 0
    for index, joint in enumerate(robot.joints):
        joint.name = joint.name or f"pewam_joint{index}"
    spec.attach(robot, prefix="arm/", frame=spec.worldbody.add_frame())
    # The compiled site, since attaching to the written one misreads angles given in degrees.
    flange = arm.model.site(FLANGE)
    mount = spec.site(f"arm/{FLANGE}").parent.add_frame(pos=flange.pos, quat=flange.quat)
    spec.attach(hand_spec(), prefix="hand/", frame=mount)
    for body in spec.bodies[1:]:
        body.gravcomp = 1.0
    # The base and the first link may stand in the table or a support that is bolted beside them.
    bolted = spec.bodies[: arm.model.jnt_bodyid[1]]
    for geom in spec.geoms:
        if geom.type == _GEOM.mjGEOM_PLANE:  # The program's table replaces the file's floor.
            geom.contype, geom.conaffinity, geom.group = 0, 0, 3
        elif geom.contype or geom.conaffinity:
            geom.contype = _BASE if geom.parent in bolted else _ARM
            geom.conaffinity = 0
            geom.friction[0] = geom.friction[0] if geom.priority else FRICTION
    for index in range(arm.model.njnt):
        servo = spec.add_actuator(name=f"servo{index}", target=f"arm/{arm.model.joint(index).name}")
        servo.trntype = mujoco.mjtTrn.mjTRN_JOINT
        servo.dyntype = mujoco.mjtDyn.mjDYN_INTEGRATOR
        servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE


def _add_table(spec: mujoco.MjSpec, height: float) -> None:
    world = spec.worldbody
    top = world.add_geom(type=_GEOM.mjGEOM_PLANE, pos=UP * height, size=(1, 1, 1), group=3)
    top.contype, top.conaffinity, top.friction[0] = 0, _ARM | _FREE, FRICTION
    # MuJoCo's plane now and then finds a perfectly upright cylinder a whole radius deep in it, and
    # throws it. Cylinders stand on a box instead.
    under = world.add_geom(
        type=_GEOM.mjGEOM_BOX, pos=UP * (height - 0.1), size=(2, 2, 0.1), group=3
    )
    under.contype, under.conaffinity = 0, _CYLINDER
    under.condim, under.friction = 6, (FRICTION, 0.005, 0.001)  # A lying one rolls to a stop.
    decor = {"contype": 0, "conaffinity": 0}
    slab = {"pos": (0.35, 0, height - 0.02), "size": (0.65, 0.75, 0.02)}
    world.add_geom(type=_GEOM.mjGEOM_BOX, rgba=(0.86, 0.77, 0.63, 1), **slab, **decor)
    if height < -0.005:
        plinth = {"pos": UP * height / 2, "size": (0.11, -height / 2, 0)}
        world.add_geom(type=_GEOM.mjGEOM_CYLINDER, rgba=(*_FURNITURE, 1), **plinth, **decor)
    floor = {"pos": UP * (min(height, 0) - 0.75), "size": (40, 40, 20)}
    spec.add_material(name="backdrop", rgba=(0.0070, 0.0077, 0.0086, 1), emission=100, specular=0)
    world.add_geom(type=_GEOM.mjGEOM_PLANE, material="backdrop", **floor, **decor)
    eye = {"pos": (1.25, 0, height + 0.65), "quat": (0.64, 0.3, 0.3, 0.64), "fovy": 40}
    world.add_camera(name="scene", **eye)
    light = world.add_light(pos=(1.0, -0.5, height + 2.4), dir=(-0.25, 0.2, -1))
    light.diffuse, light.specular, light.exponent = [0.35] * 3, [0.1] * 3, 0


def _add_entity(
    spec: mujoco.MjSpec,
    program: Program,
    name: str,
    offsets: Mapping[str, Array],
    bodies: dict[str, mujoco.MjsBody],
) -> None:
    if name in bodies:
        return
    entity = program.entities[name]
    box, joint = box_of(entity.keypoints), entity.joint
    if joint and joint.parent is not None:
        _add_entity(spec, program, joint.parent, offsets, bodies)
        parent, frame = bodies[joint.parent], box_of(program.entities[joint.parent].keypoints)
        position = (box.centre - frame.centre) @ frame.rotation
        rotation = frame.rotation.T @ box.rotation
    else:
        parent, position, rotation = spec.worldbody, box.centre + offsets[name], box.rotation
    body = parent.add_body(name=body_name(program, name), pos=position, quat=quaternion(rotation))
    bodies[name] = body
    if joint:
        _add_joint(body, joint, box)
    elif not entity.fixed:
        body.add_freejoint()
    parts = parts_of(program, name)
    volumes = np.array([8 * part.box.half.prod() * (np.pi / 4) ** part.round for part in parts])
    mass = np.clip(volumes.sum() * (1200 if entity.shape in HOLLOW else 600), *_MASS_KG)
    colour = colour_of(entity, list(program.entities).index(name))
    for part, share in zip(parts, volumes / volumes.sum(), strict=True):
        geom = _add_part(spec, body, part)
        geom.mass, geom.rgba, geom.friction[0] = mass * share, (*colour, 1), FRICTION
        loose = _CYLINDER if geom.type == _GEOM.mjGEOM_CYLINDER else _FREE
        geom.contype = _JOINTED if joint else 0 if entity.fixed else loose
        geom.conaffinity = _ARM | _FREE | _CYLINDER | _JOINTED | (0 if entity.fixed else _BASE)


def _add_part(spec: mujoco.MjSpec, body: mujoco.MjsBody, part: Part) -> mujoco.MjsGeom:
    centre, rotation, half = part.box
    geom = body.add_geom(pos=centre, quat=quaternion(rotation))
    if not part.round:
        geom.type, geom.size = _GEOM.mjGEOM_BOX, half
    elif abs(half[0] - half[1]) < 0.002:
        geom.type, geom.size = _GEOM.mjGEOM_CYLINDER, (half[:2].mean(), half[2], 0)
    else:
        turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        ring = np.array([(np.cos(turn), np.sin(turn), z) for turn in turns for z in (-1, 1)])
        mesh = spec.add_mesh(name=f"oval{len(spec.meshes)}", uservert=(ring * half).ravel())
        geom.type, geom.meshname = _GEOM.mjGEOM_MESH, mesh.name
    return geom


def _add_joint(body: mujoco.MjsBody, given: Joint, box: Box) -> None:
    """A joint that takes about 2 N at the entity's far edge to move, and stays where it is left."""
    axis = unit(np.array(given.axis)) @ box.rotation
    origin = (np.array(given.origin) - box.centre) @ box.rotation
    joint = body.add_joint(axis=axis, pos=origin)
    lever = 1.0
    if given.type == "hinge":
        spokes = (box.keypoints() - box.centre) @ box.rotation - origin
        lever = float(norm(spokes - np.outer(spokes @ axis, axis)).max())
    else:
        joint.type = mujoco.mjtJoint.mjJNT_SLIDE
    joint.name = body.name
    joint.frictionloss, joint.armature = 2.0 * lever, 0.2 * lever**2
    joint.solref_friction = joint.solref_limit = (0.01, 1.0)
    joint.solimp_friction[:2] = joint.solimp_limit[:2] = (0.99, 0.999)
    if given.range:
        joint.range = given.range
    body.gravcomp = 1.0


def _free_joints_from_their_frames(spec: mujoco.MjSpec, program: Program) -> None:
    """A jointed entity passes through its parent and any furniture that its box starts in."""
    boxes = {name: box_of(entity.keypoints) for name, entity in program.entities.items()}
    pairs = {
        tuple(sorted((name, other)))
        for name, entity in program.entities.items()
        for other, frame in program.entities.items()
        if entity.joint and other != name and (frame.fixed or frame.joint)
        if other == entity.joint.parent or _meet(boxes[name], boxes[other])
    }
    for a, b in sorted(pairs):
        spec.add_exclude(bodyname1=body_name(program, a), bodyname2=body_name(program, b))


def _meet(a: Box, b: Box) -> bool:
    axes = np.concatenate([a.rotation.T, b.rotation.T])
    spans = np.abs(axes @ a.rotation) @ a.half + np.abs(axes @ b.rotation) @ b.half
    return bool((np.abs(axes @ (a.centre - b.centre)) < spans + 0.002).all())


def colour_of(entity: Entity, index: int) -> tuple[float, ...]:
    return entity.color or (_FURNITURE if entity.fixed else _PALETTE[index % len(_PALETTE)])
