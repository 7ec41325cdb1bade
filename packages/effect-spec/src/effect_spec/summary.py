"""What a program does, in a few lines, and what looks wrong with it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from math import degrees, dist, hypot
from typing import Any

from . import joints
from .box import Box
from .corners import slack
from .errors import member
from .motion import Motion, parts_at, tidy
from .program import Keypoints, Point, Program
from .vectors import mean

__all__ = ["describe", "facts", "printable", "warnings"]

_Bounds = tuple[Point, Point]
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_HANDLE = 0.03
"""How far outside its box an entity may be held without remark."""
_FALL = 0.02
"""How far it may fall on release without remark, unless its stage tolerates more."""


def printable(text: str) -> str:
    """The text with control characters written as escapes, safe for a terminal or for XML."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def facts(program: Program) -> dict[str, Any]:
    """The summary as JSON data. Lengths are in the program's frame."""
    flat = program.frame == "image"
    entities = {
        name: {
            "shape": entity.shape,
            "centre": _centre(entity.keypoints),
            "size": list(tidy(Box.of(entity.keypoints).size[: 2 if flat else 3])),
            "fixed": entity.fixed,
            "joint": entity.joint and entity.joint.type,
            "estimated": entity.estimated,
            "parts": len(entity.parts),
        }
        for name, entity in program.entities.items()
    }
    return {
        "name": program.name,
        "frame": program.frame,
        "table_z": None if flat else program.table_height,
        "entities": entities,
        "stages": [_stage_facts(program, index) for index in range(len(program.stages))],
        "warnings": warnings(program),
    }


def describe(program: Program) -> str:
    """The summary as text, without the warnings."""
    data = facts(program)
    unit, digits = ("px", 0) if program.frame == "image" else ("m", 3)

    def numbers(*values: float, between: str = ", ") -> str:
        return between.join(f"{round(value, digits) + 0.0:.{digits}f}" for value in values)

    table = "" if data["table_z"] is None else f", table at z = {numbers(data['table_z'])}"
    lines = [program.name or "(no name)", f"frame: {program.frame} ({unit}){table}", "entities:"]
    width = max(map(len, program.entities))
    for name, entity in data["entities"].items():
        size = numbers(*entity["size"], between=" x ")
        extra = ", fixed" * entity["fixed"] + f", on a {entity['joint']}" * bool(entity["joint"])
        extra += f", in {entity['parts']} part{'s' * (entity['parts'] > 1)}" * bool(entity["parts"])
        extra += ", estimated" * entity["estimated"]
        at = numbers(*entity["centre"])
        lines.append(f"  {name:{width}}  {entity['shape']:8}  {size}  at ({at}){extra}")
    for index, stage in enumerate(data["stages"]):
        onto = f", to end on or in {stage['relative_to']}" if stage["relative_to"] else ""
        turn = f", turning {stage['turn_degrees']:.0f} degrees" * (stage["turn_degrees"] >= 0.5)
        track = f"{stage['frames']} frames, {numbers(stage['path_length'])} {unit} long"
        if stage["rise"]:
            track += f", rising {numbers(stage['rise'])}"
        track += ", binding" * stage["binding"]
        drift = f", drifting {numbers(stage['drift'])}" * bool(stage["drift"])
        end = [f"within {stage['tolerance']:.3g}"] if stage["tolerance"] else []
        end += [f"wait {stage['dwell_s']:g} s"] * bool(stage["dwell_s"])
        end.append("release" if stage["release"] else "keep hold")
        lines += [
            f"stage {index}: {stage['mode']} {stage['entity']}{onto}",
            f"  contact  ({numbers(*stage['contact'])}), {numbers(stage['width'])} wide, "
            f"reached along ({', '.join(f'{round(x, 2) + 0.0:g}' for x in stage['approach'])})"
            + drift,
            f"  move     ({numbers(*stage['start'])}) to ({numbers(*stage['end'])}){turn}",
            f"  track    {track if stage['frames'] else 'none: the executor chooses the path'}",
            f"  end      {', '.join(end)}",
        ]
    return "\n".join(map(printable, lines))


def warnings(program: Program) -> list[str]:
    """Things that the format allows but that are probably mistakes, each with its place."""
    if program.frame == "image":
        return []
    found, table, now = [], program.table_height, program.keypoints_before(0)
    bounds = {name: _bounds(keypoints) for name, keypoints in now.items()}
    for index, stage in enumerate(program.stages):
        place, name, start = f"stages[{index}]", repr(stage.entity), now[stage.entity]
        box, joint = Box.of(start), program.entities[stage.entity].joint
        noise = slack(sum(box.size) / 3)
        parts = [Box.of(part.keypoints) for part in parts_at(program.entities[stage.entity], start)]
        outside = min(each.distance(mean(stage.contact.points)) for each in (box, *parts))
        if outside > _HANDLE:
            found.append(f"{place}.contact: it is {outside:.3f} m outside {name}")
        if (depth := table - min(point[2] for point in stage.terminal)) > noise:
            found.append(f"{place}.terminal: {name} ends {depth:.3f} m below the table")
        if all(max(map(dist, start, frame)) < 1e-4 for frame in (stage.terminal, *stage.track)):
            found.append(f"{place}: {name} does not move")
        if joint and (off := joints.off_joint(joint, start, stage.terminal)) > noise:
            found.append(f"{place}.terminal: {name} ends {off:.3f} m off its {joint.type}")
        now[stage.entity], bounds[stage.entity] = stage.terminal, _bounds(stage.terminal)
        fall = _fall(bounds[stage.entity], bounds.values(), table)
        if stage.release and not joint and fall > max(_FALL, stage.tolerance or 0):
            found.append(f"{place}.terminal: {name} is let go {fall:.3f} m above anything")
    for name, entity in program.entities.items():
        if entity.joint and (beyond := joints.beyond_range(program, name, entity.joint)) > slack(0):
            found.append(f"{member('entities', name)}.joint.range: it is passed by {beyond:.3f}")
    return found


def _bounds(keypoints: Keypoints) -> _Bounds:
    axes = list(zip(*keypoints))
    return tuple(map(min, axes)), tuple(map(max, axes))


def _fall(own: _Bounds, everything: Iterable[_Bounds], table: float) -> float:
    """The clear height under an entity; negative if it is in another."""
    (x0, y0, bottom), (x1, y1, _) = own
    if bottom - table <= _FALL:
        return bottom - table
    tops = (
        high[2]
        for low, high in everything
        if low[2] < bottom and low[0] < x1 and x0 < high[0] and low[1] < y1 and y0 < high[1]
    )
    return bottom - max(table, max(tops, default=table))


def _centre(points: Keypoints) -> list[float]:
    return list(tidy(mean(points)[: len(points[0])]))


def _stage_facts(program: Program, index: int) -> dict[str, Any]:
    stage, flat = program.stages[index], program.frame == "image"
    start = program.keypoints_before(index)[stage.entity]
    path: list[Point] = [mean(frame) for frame in (start, *stage.track, stage.terminal)]
    return {
        "entity": stage.entity,
        "mode": stage.contact.mode,
        "contact": _centre(stage.contact.points),
        "width": round(dist(*stage.contact.points), 9),
        "approach": list(stage.contact.approach),
        "drift": round(sum(map(dist, stage.contact.drift, stage.contact.drift[1:])), 9),
        "start": _centre(start),
        "end": _centre(stage.terminal),
        "turn_degrees": round(degrees(hypot(*Motion.between(start, stage.terminal).turn)), 3),
        "frames": len(stage.track),
        "binding": stage.binding,
        "path_length": round(sum(map(dist, path, path[1:])), 9),
        "rise": round(max(point[2] for point in path) - path[0][2], 9),
        "relative_to": stage.relative_to,
        "release": stage.release,
        "dwell_s": stage.dwell_s,
        "tolerance": stage.tolerance if flat else program.tolerance(index),
    }
