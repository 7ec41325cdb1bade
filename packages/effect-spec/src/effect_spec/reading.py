"""Plain JSON data to a checked `Program`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import dist
from typing import Any

from . import limits
from .box import Box
from .corners import check_corners, slack
from .errors import ProgramError, brief, member
from .nodes import Node
from .program import (
    FRAMES,
    HOLLOW,
    JOINT_TYPES,
    MODES,
    SHAPES,
    Contact,
    Entity,
    Joint,
    Keypoints,
    Part,
    Point,
    Program,
    Stage,
)
from .space import Space
from .writing import to_dict

__all__ = ["from_dict", "validate"]

_SINCE_VERSION_2 = ("estimated", "parts", "binding")


def validate(program: Program) -> None:
    """Raise `ProgramError` unless `program` obeys every rule of the format."""
    from_dict(to_dict(program))


def from_dict(data: object) -> Program:
    """The program that this JSON data describes. Raises `ProgramError` at the first fault."""
    root = Node(data)
    _check_header(root)
    fields = root.fields(("format", "version", "frame", "entities", "stages"), ("name", "table_z"))
    frame = fields["frame"].choice(FRAMES, "frame")
    space = Space.of(frame)
    _check_counts(fields["entities"], fields["stages"])
    nodes = fields["entities"].members()
    if fields["version"].value == 1:
        _check_version_1([*nodes.values(), *fields["stages"].items("a list")])
    entities = {
        Node(name, fields["entities"], name).name(): _entity(node, name, nodes, space)
        for name, node in nodes.items()
    }
    _check_parents(entities)
    stages = tuple(_stage(node, entities, space) for node in fields["stages"].items("a list"))
    _check_holds(stages)
    rest = _optional(fields, name=Node.text, table_z=space.coordinate)
    return Program(entities=entities, stages=stages, frame=frame, **rest)


def _optional(fields: Mapping[str, Node], **readers: Callable[[Node], Any]) -> dict[str, Any]:
    readers["extensions"] = Node.free_object
    return {key: read(fields[key]) for key, read in readers.items() if key in fields}


def _check_header(root: Node) -> None:
    """Comes before all else: another format or a newer version has fields unknown here."""
    members = root.members()
    if "format" not in members or members["format"].value != limits.FORMAT:
        fix = f'an effect program has "format": "{limits.FORMAT}"'
        raise ProgramError("format", "not an effect program", fix)
    if (version := members.get("version")) is None or version.number() in (1, limits.VERSION):
        return
    if version.value > limits.VERSION:
        problem = f"version {version.value:g} is newer than this reader's {limits.VERSION}"
        raise version.error(problem, "upgrade effect-spec")
    raise version.expected(f"1 or {limits.VERSION}")


def _check_version_1(records: list[Node]) -> None:
    for record in records:
        for key, node in record.members().items():
            if key in _SINCE_VERSION_2:
                problem = f"{key!r} is a field of version 2, and this file says version 1"
                raise node.error(problem, 'write "version": 2, or remove it')


def _check_counts(entities: Node, stages: Node) -> None:
    for node, kind, most, what in (
        (entities, Mapping, limits.MAX_ENTITIES, "an object of 1 to {} named entities"),
        (stages, (list, tuple), limits.MAX_STAGES, "a list of 1 to {} stages"),
    ):
        if not isinstance(node.value, kind):
            raise node.expected(what.format(most))
        if not 1 <= len(node.value) <= most:
            raise node.error(f"found {len(node.value)} {node.place}", "write " + what.format(most))
    tracks = (stage.get("track") for stage in stages.value if isinstance(stage, Mapping))
    frames = sum(len(track) for track in tracks if isinstance(track, (list, tuple)))
    if frames > limits.MAX_FRAMES:
        problem = f"{frames} track frames, over the limit of {limits.MAX_FRAMES}"
        raise stages.error(problem, "keep fewer: a frame for each centimetre is plenty")


def _other(node: Node, own: str, names: Mapping[str, object]) -> str:
    if node.value == own:
        raise node.error(f"{own!r} refers to itself", "name another entity, or leave this out")
    return node.choice(names, "entity")


def _entity(node: Node, name: str, names: Mapping[str, object], space: Space) -> Entity:
    fields = node.fields(
        ("keypoints",),
        ("shape", "wall", "symmetric", "fixed", "joint", "appearance", "estimated", "parts"),
    )
    solid = _solid(fields, space)
    rest = _optional(
        fields,
        symmetric=Node.flag,
        fixed=Node.flag,
        joint=lambda joint: _joint(joint, name, names, space),
        appearance=_appearance,
        estimated=Node.flag,
        parts=lambda parts: _parts(parts, solid.keypoints, space),
    )
    return Entity(solid.keypoints, solid.shape, solid.wall, **rest)


def _solid(fields: Mapping[str, Node], space: Space) -> Part:
    """The fields that an entity and a part have in common."""
    keypoints = space.keypoints(fields["keypoints"])
    size = check_corners(keypoints, fields["keypoints"].place)
    rest = _optional(fields, shape=lambda shape: shape.choice(SHAPES, "shape"), wall=space.length)
    solid = Part(keypoints, **rest)
    if solid.wall is not None:
        if solid.shape not in HOLLOW:
            fix = 'remove it, or set "shape" to "vessel" or "bin"'
            raise fields["wall"].error(f"a {solid.shape} is solid and has no wall", fix)
        if size and solid.wall >= (half := min(size[:2]) / 2):
            raise fields["wall"].expected(f"metres, under half its width ({half:.4g})")
    return solid


def _parts(node: Node, whole: Keypoints, space: Space) -> tuple[Part, ...]:
    most = limits.MAX_PARTS
    items = list(node.items(f"a list of at most {most} parts", range(most + 1)))
    if items and space.dimensions == 2:
        raise node.error("an entity in an image has no parts", "remove them")
    return tuple(_part(item, Box.of(whole), space) for item in items)


def _part(node: Node, whole: Box, space: Space) -> Part:
    fields = node.fields(("keypoints",), ("shape", "wall"))
    part, longest = _solid(fields, space), max(whole.size)
    if (outside := max(map(whole.distance, part.keypoints))) > longest + slack(0):
        raise fields["keypoints"].error(
            f"it reaches {outside:.3f} m outside the entity's box, which is {longest:.3f} m long",
            "write it in the program's frame, with the entity at its start, or enlarge that box",
        )
    return part


def _appearance(node: Node) -> Mapping[str, Any]:
    import json

    appearance = node.free_object()
    compact = json.dumps(appearance, default=dict, ensure_ascii=False, separators=(",", ":"))
    if len(compact) > limits.MAX_APPEARANCE_CHARS:
        problem = f"longer than {limits.MAX_APPEARANCE_CHARS} characters of JSON"
        raise node.error(problem, "move large data to 'extensions'")
    return appearance


def _joint(node: Node, name: str, names: Mapping[str, object], space: Space) -> Joint:
    fields = node.fields(("type", "axis", "origin"), ("range", "parent"))
    return Joint(
        fields["type"].choice(JOINT_TYPES, "joint type"),
        space.direction(fields["axis"]),
        space.point(fields["origin"]),
        **_optional(fields, range=_range, parent=lambda parent: _other(parent, name, names)),
    )


def _range(node: Node) -> tuple[float, float]:
    low, high = (item.number() for item in node.items("two numbers, [low, high]", [2]))
    if not low <= 0 <= high or low == high:
        fix = "write low < high with 0 between them: the position is 0 at the start"
        raise node.error(f"found [{low:g}, {high:g}]", fix)
    return low, high


def _check_parents(entities: Mapping[str, Entity]) -> None:
    parents = {name: entity.joint.parent for name, entity in entities.items() if entity.joint}
    for name, ancestor in parents.items():
        for _ in parents:
            if ancestor == name:
                place = member("entities", name) + ".joint.parent"
                raise ProgramError(place, f"{name!r} is its own ancestor", "remove one parent")
            ancestor = parents.get(ancestor or "")


def _stage(node: Node, entities: Mapping[str, Entity], space: Space) -> Stage:
    fields = node.fields(
        ("entity", "contact", "terminal"),
        ("track", "relative_to", "release", "dwell_s", "tolerance", "binding"),
    )
    name = fields["entity"].choice(entities, "entity")
    if entities[name].fixed:
        fix = 'move another entity, or remove its "fixed"'
        raise fields["entity"].error(f"{brief(name)} is fixed and cannot be moved", fix)
    size = check_corners(entities[name].keypoints, "")

    def frame(node: Node) -> Keypoints:
        keypoints = space.keypoints(node)
        check_corners(keypoints, node.place, size)
        return keypoints

    contact = _contact(fields["contact"], entities[name], space)
    rest = _optional(
        fields,
        track=lambda track: tuple(map(frame, track.items("a list of frames"))),
        relative_to=lambda other: _other(other, name, entities),
        release=Node.flag,
        dwell_s=_dwell,
        tolerance=space.length,
        binding=Node.flag,
    )
    return Stage(name, contact, frame(fields["terminal"]), **rest)


def _dwell(node: Node) -> float:
    if not 0 <= node.number() <= limits.MAX_DWELL_S:
        raise node.expected(f"seconds, from 0 to {limits.MAX_DWELL_S:g}")
    return node.number()


def _drift(node: Node, entity: Entity, space: Space) -> tuple[Point, ...]:
    most = limits.MAX_DRIFT
    items = list(node.items(f"2 to {most} points, or none", [0, *range(2, most + 1)]))
    if items and entity.joint is None:
        raise node.error("only a contact on a joint can drift", 'remove it, or add a "joint"')
    return tuple(map(space.point, items))


def _contact(node: Node, entity: Entity, space: Space) -> Contact:
    fields = node.fields(("points",), ("mode", "approach", "drift"))
    contact = Contact(
        space.points(fields["points"], 2, "where the entity is held or touched"),
        **_optional(
            fields,
            mode=lambda mode: mode.choice(MODES, "mode"),
            approach=space.direction,
            drift=lambda drift: _drift(drift, entity, space),
        ),
    )
    # In an image, one finger can hide the other.
    if contact.mode == "pinch" and space.dimensions == 3 and dist(*contact.points) < 1e-6:
        fix = 'put one on each side of what is held, or set "mode" to "push"'
        raise fields["points"].error("the two points of a pinch coincide", fix)
    return contact


def _check_holds(stages: tuple[Stage, ...]) -> None:
    for index, (stage, following) in enumerate(zip(stages, stages[1:])):
        if not stage.release and stage.entity != following.entity:
            raise ProgramError(
                f"stages[{index}].release",
                f"{stage.entity!r} is still held when the next stage moves {following.entity!r}",
                "there is one hand: release it, or move the same entity next",
            )
