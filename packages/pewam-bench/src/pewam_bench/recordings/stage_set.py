"""The MuJoCo model that is filmed: a table, a program's entities, some clutter and a hand."""

from collections.abc import Mapping
from itertools import pairwise

import mujoco
import numpy as np
from effect_spec import Program
from pewam_control.geometry import UP, Array
from pewam_control.sim.arm import quaternion
from pewam_control.sim.entities import colour_of
from pewam_control.sim.shapes import ROUND, box_of, parts_of, wall_of
from scipy.ndimage import gaussian_filter

from pewam_bench.recordings.hand import BONES
from pewam_bench.recordings.scenes import Look

__all__ = ["build_set"]

_GEOM = mujoco.mjtGeom
_SKINS = np.array([[0.93, 0.72, 0.6], [0.42, 0.27, 0.2]])
_AROUND = 32


def _material(spec: mujoco.MjSpec, image: Array, *, flat: bool = False) -> str:
    name, kinds = f"material{len(spec.materials)}", mujoco.mjtTexture
    texture = spec.add_texture(name=name, type=kinds.mjTEXTURE_2D if flat else kinds.mjTEXTURE_CUBE)
    texture.height, texture.width, texture.nchannel = image.shape
    texture.data = (image.clip(0, 1) * 255).astype(np.uint8).tobytes()
    spec.add_material(name=name, specular=0.1).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return name


def _blotches(rng: np.random.Generator, shape: tuple[int, int], blur: tuple[float, float]) -> Array:
    noise = gaussian_filter(rng.standard_normal(shape), blur)
    return np.asarray(noise / noise.std())[..., None]


def _lathe(spec: mujoco.MjSpec, look: Look, half: Array, wall: float | None) -> str:
    outline = [(r * half[0], (2 * z - 1) * half[2]) for r, z in look.profile]
    inner = [(r - wall, max(z, wall - half[2])) for r, z in outline[::-1]] if wall else []
    rings = [(1e-4, -half[2]), *outline, *inner]
    rings.append((1e-4, rings[-1][1]))
    turns = np.linspace(0, 2 * np.pi, _AROUND, endpoint=False)
    # Each band has vertices of its own, which keeps the edges between bands sharp.
    ends = [ring for band in pairwise(rings) for ring in band]
    points = [(r * np.cos(t), r * np.sin(t), z) for r, z in ends for t in turns]
    faces = []
    for band, i in np.ndindex(len(rings) - 1, _AROUND):
        a, b = 2 * band * _AROUND + i, 2 * band * _AROUND + (i + 1) % _AROUND
        faces += [a, b, b + _AROUND, a, b + _AROUND, a + _AROUND]
    name = f"mesh{len(spec.meshes)}"
    mesh = spec.add_mesh(name=name, uservert=np.ravel(points), userface=faces)
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    return name


def _add_entity(
    spec: mujoco.MjSpec, program: Program, name: str, look: Look, rng: np.random.Generator
) -> None:
    entity, body = program.entities[name], spec.worldbody.add_body()
    body.add_freejoint()
    half, colour = box_of(entity.keypoints).half, colour_of(entity, len(spec.bodies) - 2)
    paint: dict[str, object] = {"rgba": (*colour, 1)}
    if look.patterned:
        image = np.where(_blotches(rng, (384, 64), (2.5, 2.5)) > 0.5, rng.random(3), colour)
        paint = {"material": _material(spec, image)}
    if entity.shape in ROUND:
        wall = wall_of(entity, half) if entity.shape == "vessel" else None
        body.add_geom(type=_GEOM.mjGEOM_MESH, meshname=_lathe(spec, look, half, wall), **paint)
    else:
        for (centre, rotation, size), _ in parts_of(program, name):
            pose = {"pos": centre, "quat": quaternion(rotation)}
            body.add_geom(type=_GEOM.mjGEOM_BOX, size=size, **pose, **paint)
    loop = [(half[0] + 0.028 * np.sin(t), 0, 0.028 * np.cos(t)) for t in np.linspace(0, np.pi, 6)]
    for a, b in pairwise(loop if look.handle else ()):
        body.add_geom(type=_GEOM.mjGEOM_CAPSULE, fromto=(*a, *b), size=(0.005, 0, 0), **paint)


def build_set(
    program: Program, looks: Mapping[str, Look], middle: Array, far: Array, rng: np.random.Generator
) -> mujoco.MjModel:
    """Each entity and then each bone has a free joint. The clutter stands towards `far`."""
    spec, top = mujoco.MjSpec(), np.append(middle[:2], program.table_height)
    world, wood = spec.worldbody, rng.uniform(0.5, 0.8) * np.array([1, 0.9, rng.uniform(0.6, 0.9)])
    grain = _material(spec, wood + 0.025 * _blotches(rng, (512, 512), (1.5, 12)), flat=True)
    world.add_geom(type=_GEOM.mjGEOM_PLANE, pos=top, size=(0.8, 0.8, 1), material=grain)
    for side in (-0.3, -0.05, 0.25):
        size = rng.uniform(0.02, 0.05, 3)
        place = top + rng.uniform(0.38, 0.48) * far + side * np.cross(UP, far) + size[2] * UP
        kind = (_GEOM.mjGEOM_BOX, _GEOM.mjGEOM_CYLINDER)[int(side > 0)]
        world.add_geom(type=kind, pos=place, size=size[[0, 2, 2]], rgba=(*rng.random(3), 1))
    for name in program.entities:
        _add_entity(spec, program, name, looks.get(name, Look()), rng)
    skin = _SKINS[0] + rng.random() * (_SKINS[1] - _SKINS[0])
    for radius, length in BONES:
        bone = world.add_body()
        bone.add_freejoint()
        shape = {"size": (radius, length / 2, 0), "pos": UP * length / 2}
        bone.add_geom(type=_GEOM.mjGEOM_CAPSULE, rgba=(*skin, 1), **shape)
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
    light = world.add_light(
        pos=top + np.append(rng.uniform(-1.5, 1.5, 2), 2), cutoff=90, exponent=0
    )
    light.diffuse, light.specular = [0.45] * 3, [0.05] * 3
    model = spec.compile()
    model.vis.headlight.ambient, model.vis.headlight.diffuse = [0.35] * 3, [0.3] * 3
    model.vis.quality.numslices, model.vis.quality.numstacks, model.vis.quality.numquads = 12, 6, 4
    model.stat.extent = 1.2
    return model
