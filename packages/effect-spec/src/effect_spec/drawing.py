"""A program as one SVG picture or HTML page, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from math import ceil, floor, log10
from typing import NamedTuple

from .motion import parts_at
from .outlines import hull, surface
from .program import Entity, Keypoints, Part, Point, Program
from .summary import describe, printable, warnings
from .vectors import lift, mean, scale, sub

__all__ = ["html", "svg"]

_WIDTH, _HEIGHT, _MARGIN, _TOP = 480, 400, 44, 44
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#aa4499", "#997700", "#332288")
_GREY, _INK = "#70767d", "#1b1f23"
_PATH_POINTS, _GHOSTS = 200, 5
_LINE, _LETTER = 14.0, 7.0
_LEGEND = "filled: start    dashed: terminal    line: track    dots: contact    tail: approach"


class _View(NamedTuple):
    """Two of the frame's axes, fitted into one panel."""

    axes: tuple[int, int]
    centre: Point
    zoom: float
    upward: int

    def at(self, point: Point) -> Point:
        u, v = ((lift(point)[i] - self.centre[i]) * self.zoom for i in self.axes)
        return round(_WIDTH / 2 + u, 1), round(_HEIGHT / 2 - self.upward * v, 1)

    def line(self, points: Sequence[Point], style: str) -> str:
        return _shape("polyline", [self.at(point) for point in points], f'fill="none" {style}')

    def outline(self, keypoints: Keypoints, entity: Entity, style: str) -> str:
        parts = parts_at(entity, keypoints) or (Part(keypoints, entity.shape),)
        hulls = (hull([self.at(p) for p in surface(part.keypoints, part.shape)]) for part in parts)
        return "\n".join(_shape("polygon", points, style) for points in hulls)


def svg(program: Program) -> str:
    """The program from above and from the side, at one scale; or as it lies in its image."""
    frames = [entity.keypoints for entity in program.entities.values()]
    frames += [part.keypoints for entity in program.entities.values() for part in entity.parts]
    for stage in program.stages:
        frames += [stage.terminal, stage.contact.points, *stage.track]
        frames += [p.keypoints for p in parts_at(program.entities[stage.entity], stage.terminal)]
    columns = list(zip(*(lift(point) for frame in frames for point in frame)))
    low, high = [min(c) for c in columns], [max(c) for c in columns]
    low[2] = min(low[2], program.table_height)
    x, y, z = sub(tuple(high), tuple(low))
    side = 0 if x >= y else 1
    panels = {"from above: x right, y up": (0, 1), f"from the side: {'xy'[side]} right": (side, 2)}
    flat = program.frame == "image"
    if flat:
        panels = {"in the image: x right, y down": (0, 1)}
    zoom = min((_WIDTH - 2 * _MARGIN) / max(x, y, 1e-3), (_HEIGHT - 2 * _MARGIN) / max(y, z, 1e-3))
    width, height = _WIDTH * len(panels), _TOP + _HEIGHT + 32
    title = program.name or "effect program"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="sans-serif" font-size="12" stroke-linejoin="round">',
        f"<title>{_safe(title)}</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        _text((12, 28), title, 'font-size="17" font-weight="bold"'),
        _text((12, height - 12), _LEGEND, 'font-size="11" xml:space="preserve"', _GREY),
    ]
    for column, (caption, axes) in enumerate(panels.items()):
        view = _View(axes, mean([tuple(low), tuple(high)]), zoom, -1 if flat else 1)
        parts.append(f'<g transform="translate({column * _WIDTH} {_TOP})">')
        parts += [*_backdrop(program, view, caption), *_scene(program, view), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def html(program: Program) -> str:
    """A page with the picture, the summary and any warnings."""
    notes = [describe(program), *(f"warning: {printable(note)}" for note in warnings(program))]
    text = escape("\n".join(notes))
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f"<title>{_safe(program.name or 'effect program')}</title>\n"
        "<style>svg{max-width:100%;height:auto}pre{margin:12px;overflow:auto}</style>\n"
        f"{svg(program)}<pre>{text}</pre>\n</html>\n"
    )


def _backdrop(program: Program, view: _View, caption: str) -> Iterator[str]:
    yield f'<rect x="8" width="{_WIDTH - 16}" height="{_HEIGHT}" rx="6" fill="#f5f6f8"/>'
    yield _text((18, 20), caption, colour=_GREY)
    bar = 10.0 ** floor(log10(160 / view.zoom))
    right, level = round(18 + bar * view.zoom, 1), _HEIGHT - 14
    yield _shape("polyline", [(18, level), (right, level)], f'stroke="{_INK}" stroke-width="2"')
    yield _text((right + 6, level + 4), f"{bar:g} {'px' if program.frame == 'image' else 'm'}")
    if view.axes[1] == 2:
        table = view.at((0.0, 0.0, program.table_height))[1]
        yield _shape("polyline", [(16, table), (_WIDTH - 16, table)], f'stroke="{_GREY}"')


def _scene(program: Program, view: _View) -> Iterator[str]:
    moved = dict.fromkeys(stage.entity for stage in program.stages)
    colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(moved)}
    labels: list[Point] = []
    for name, entity in program.entities.items():
        colour = colours.get(name, _GREY)
        style = f'fill="{colour}" fill-opacity="0.25" stroke="{colour}"'
        yield view.outline(entity.keypoints, entity, style)
        corners = [view.at(point) for point in entity.keypoints]
        u, v = round(mean(corners)[0], 1), round(max(c[1] for c in corners)) + _LINE
        half = len(name) * _LETTER / 2
        for other_u, other_v, other_half in sorted(labels, key=lambda label: label[1]):
            if abs(u - other_u) < half + other_half and abs(v - other_v) < _LINE:
                v = other_v + _LINE
        labels.append((u, v, half))
        yield _text((u, v), name, 'text-anchor="middle"', colour)
    now = program.keypoints_before(0)
    for index, stage in enumerate(program.stages):
        entity, colour = program.entities[stage.entity], colours[stage.entity]
        stroke = f'stroke="{colour}"'
        for frame in _thinned(stage.track, _GHOSTS):
            yield view.outline(frame, entity, f'fill="none" {stroke} stroke-opacity="0.2"')
        frames = (now[stage.entity], *_thinned(stage.track, _PATH_POINTS), stage.terminal)
        dots = "" if stage.track else ' stroke-dasharray="2 5"'
        yield view.line([mean(frame) for frame in frames], f'{stroke} stroke-width="2"{dots}')
        dashed = f'fill="none" {stroke} stroke-width="2" stroke-dasharray="6 4"'
        yield view.outline(stage.terminal, entity, dashed)
        u, v = view.at(mean(stage.terminal))
        yield f'<circle cx="{u}" cy="{v}" r="9" fill="{colour}"/>'
        yield _text((u, round(v + 4, 1)), str(index), 'text-anchor="middle"', "#fff")
        middle = mean(stage.contact.points)
        tail = sub(middle, scale(lift(stage.contact.approach), 28 / view.zoom))
        yield view.line([tail, middle], f'stroke="{_INK}" stroke-width="1.5"')
        for u, v in map(view.at, stage.contact.points):
            yield f'<circle cx="{u}" cy="{v}" r="3" fill="{_INK}"/>'
        now[stage.entity] = stage.terminal


def _thinned(track: tuple[Keypoints, ...], most: int) -> tuple[Keypoints, ...]:
    return track[:: ceil(len(track) / most) or 1]


def _safe(text: str) -> str:
    return escape(printable(text))


def _text(at: Point, text: str, style: str = "", colour: str = _INK) -> str:
    return f'<text x="{at[0]}" y="{at[1]}" fill="{colour}" {style}>{_safe(text)}</text>'


def _shape(tag: str, points: Sequence[Point], style: str) -> str:
    listed = " ".join(f"{u},{v}" for u, v in points)
    return f'<{tag} points="{listed}" {style}/>'
