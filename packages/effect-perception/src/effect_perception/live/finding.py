"""Decides which thing in the first views each entity is, and which way round."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from effect_spec import Program

from effect_perception.camera import transformed
from effect_perception.live.candidates import Candidate, Wanted, candidates, turned
from effect_perception.live.cloud import pixels_of
from effect_perception.live.fitting import evidence
from effect_perception.live.parts import parent_of, parts_of, swept
from effect_perception.live.sight import Sight
from effect_perception.live.skin import ideal_skin, united
from effect_perception.live.values import Click, FindError
from effect_perception.poses import Poses

__all__ = ["Found", "find"]

_WORST, _WORST_CLICKED = 8.0, 25.0
_CLEAR = 1.5
"""How much cheaper than the next a candidate must be."""
_IN_PLACE = 0.015


class Found(NamedTuple):
    pose: Poses
    is_ideal: bool


def _wanted(program: Program, name: str, *, with_parts: bool = False) -> Wanted:
    members = [name]
    for member in members if with_parts else ():
        members += parts_of(program, member)
    poses = [Poses.fit(program.entities[member].keypoints) for member in members]
    parts = [
        (ideal_skin(program.entities[member], pose.half), pose)
        for member, pose in zip(members, poses, strict=True)
    ]
    outline = np.concatenate([pose.keypoints() for pose in poses])
    level = float(outline[:, 2].min()) - program.table_height
    axes = poses[0].axes
    x, y, _ = axes[:, np.abs(axes[2]).round(1).argmin()]
    frame = turned(Poses(np.zeros(3), np.eye(3), np.zeros(3)), np.arctan2(y, x)).axes
    low, high = (outline @ frame).min(0), (outline @ frame).max(0)
    standing = Poses(frame @ (low + high) / 2, frame, (high - low) / 2)
    skin = united(parts, poses[0])
    return Wanted(program.entities[name], poses[0], standing, level, skin, len(members) > 1)


def _clicked(name: str, click: Click, sight: Sight, found: list[Candidate]) -> list[Candidate]:
    views = [view for view in sight.views if click.camera in (None, view.camera)]
    if not views:
        cameras = ", ".join(view.camera for view in sight.views)
        raise FindError(
            f"The click for {name!r} is in {click.camera!r}; the cameras are {cameras}."
        )
    frame, place = views[0].frame, f"The click for {name!r} at {click.x:g} {click.y:g}"
    height, width = frame.depth.shape
    if not (0 <= click.x < width and 0 <= click.y < height):
        raise FindError(f"{place} is outside the {width} x {height} image. Give x, then y.")
    near = np.zeros((height, width), bool)
    x, y = int(click.x), int(click.y)
    near[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = True
    points = transformed(views[0].base_from_camera, frame.points(near))
    on = [
        each
        for each in found
        if (np.abs(each.pose.to_own(points)) < each.pose.half + 0.006).all(1).sum()
        > len(points) / 2
    ]
    if not on:
        raise FindError(f"{place} is on nothing of its size, shape and colour. Click its middle.")
    return on[:1]


def _hint(name: str, candidate: Candidate, sight: Sight) -> str:
    """The option that picks this candidate, at a pixel where a camera really sees it."""
    cloud = sight.cloud.where(candidate.members)
    view = max(sight.views, key=lambda each: int((cloud.eyes == each.eye).all(1).sum()))
    pixels, _ = pixels_of(view, cloud.points[(cloud.eyes == view.eye).all(1)])
    x, y = pixels[np.linalg.norm(pixels - pixels.mean(0), axis=1).argmin()]
    camera = "" if view is sight.views[0] else f"@{view.camera}"
    return f"--click {shlex.quote(name + camera)} {x} {y}"


def _assigned(
    options: dict[str, list[Candidate]], wanted: Mapping[str, Wanted], sight: Sight, frame: str
) -> dict[str, Candidate]:
    """The surest entity chooses first, and what it takes is no longer open to the others."""
    chosen: dict[str, Candidate] = {}

    def rivals(name: str) -> list[Candidate]:
        close = [each for each in options[name] if each.cost < options[name][0].cost + _CLEAR]
        written = wanted[name].written.centre
        in_place = [c for c in close if np.linalg.norm(c.pose.centre - written) < _IN_PLACE]
        return in_place if in_place and frame == "base" else close

    while left := [name for name in options if name not in chosen and options[name]]:
        name = min(left, key=lambda each: (len(rivals(each)) > 1, options[each][0].cost))
        if len(rivals(name)) > 1:
            hints = " or ".join(_hint(name, each, sight) for each in rivals(name))
            raise FindError(f"More than one thing in view could be {name!r}. Say which: {hints}")
        chosen[name] = taken = rivals(name)[0]
        for other in left:
            options[other] = [
                each for each in options[other] if np.isin(each.members, taken.members).mean() < 0.6
            ]
    return chosen


def _heading(wanted: Mapping[str, Wanted], chosen: Mapping[str, Candidate]) -> float:
    """The turn from a `table` program's layout to the live one."""
    written = np.array([wanted[name].written.centre for name in chosen]) @ (1, 1j, 0)
    live = np.array([each.pose.centre for each in chosen.values()]) @ (1, 1j, 0)
    return float(np.angle(np.vdot(written - written.mean(), live - live.mean()) + 1e-4))


def _alike_turns(wanted: Wanted, pose: Poses, heading: float) -> list[Poses]:
    """The turns of a pose that look the same, the nearest to the program's first."""
    (cos, _, _), (sin, _, _), _ = turned(wanted.written, heading).yaw_to(pose)
    yaw = float(np.arctan2(sin, cos))
    if wanted.spins:
        return [turned(pose, -yaw)]
    a, b = np.delete(pose.half, np.abs(pose.axes[2]).argmax())
    # A compiled size can be some millimetres out, so nearly square counts as square.
    turns = np.arange(0, 4, 1 if abs(a - b) < 0.002 + 0.04 * a else 2) * np.pi / 2
    return [turned(pose, turn) for turn in sorted(turns, key=lambda turn: -np.cos(yaw + turn))]


def _facing(program: Program, name: str, poses: list[Poses], sight: Sight) -> Poses:
    """The first of these, unless its doors and drawers are clearly seen on another side."""
    parts = parts_of(program, name)
    scores = np.array([sum(swept(program, n, p, sight.views)[0] for n in parts) for p in poses])
    return poses[int((scores > scores.max() - 10).argmax())]


def find(program: Program, sight: Sight, clicks: Mapping[str, Click]) -> dict[str, Found]:
    """Every entity that is not a part of another. Raises `FindError`."""
    wanted = {n: _wanted(program, n) for n in program.entities if parent_of(program, n) is None}
    if unknown := sorted(set(clicks) - set(wanted)):
        raise FindError(f"There is a click for {unknown[0]!r}; click one of {sorted(wanted)}.")
    options = {}
    for name, each in wanted.items():
        # Shut doors and drawers are part of the outline; open ones are not.
        forms = [each] + [_wanted(program, name, with_parts=True)] * bool(parts_of(program, name))
        options[name] = candidates(forms, sight, _WORST_CLICKED if name in clicks else _WORST)
    for name, click in clicks.items():
        options[name] = _clicked(name, click, sight, options[name])
    chosen = _assigned(options, wanted, sight, program.frame)
    heading = _heading(wanted, chosen) if program.frame == "table" and chosen else 0.0
    found = {}
    for name, each in wanted.items():
        stays = program.frame == "base" and (each.entity.fixed or each.entity.joint)
        if name in chosen:
            pose = _facing(program, name, _alike_turns(each, chosen[name].pose, heading), sight)
            found[name] = Found(pose, chosen[name].is_ideal)
        elif stays and evidence(each.skin, each.written, sight.views).doubt < 0.3:
            # Furniture is often partly out of view, and nothing says that it has moved.
            found[name] = Found(each.written, True)
        else:
            size = " x ".join(f"{200 * half:.1f}" for half in each.written.half)
            raise FindError(
                f"{name!r}, a {size} cm {each.entity.shape}, is not in view. Stand it as in the "
                "program, a little apart from other things, where the arm does not hide it."
            )
    return found
