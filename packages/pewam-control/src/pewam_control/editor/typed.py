"""The boxes in which an edit is typed, and the buttons that make it."""

from collections.abc import Callable, Mapping
from functools import partial

import viser
from effect_spec import EditError, Program, edits

from pewam_control.editor.amounts import DEGREES, METRES, read_amount
from pewam_control.editor.panel import html, in_order

__all__ = ["add_typed_edits"]

_StageEdit = Callable[[Program, int], Program]
_Apply = Callable[[_StageEdit, str], None]


class _Boxes:
    """They are text boxes, since viser's number boxes drop the characters that they do not expect.

    A line under them shows what has been read.
    """

    def __init__(
        self, gui: viser.GuiApi, name: str, texts: Mapping[str, str], units: Mapping[str, float]
    ) -> None:
        self._name, self._units, self._unit = name, units, next(iter(units))
        hint = f"A number, alone or with one of {', '.join(units)}"
        self._boxes = [gui.add_text(label, text, hint=hint) for label, text in texts.items()]
        self._echo = gui.add_html("")
        for box in self._boxes:
            box.on_update(in_order(self._show))
        self._show()

    def _values(self) -> list[float]:
        return [read_amount(box.label, box.value, self._units) for box in self._boxes]

    def _reading(self) -> str:
        try:
            return f"{', '.join(f'{value:zg}' for value in self._values())} {self._unit}"
        except EditError:
            return "?"

    def _show(self) -> None:
        self._echo.content = html([f"= {self._reading()}"])

    def add_buttons(
        self, gui: viser.GuiApi, choices: Mapping[str, Callable[..., Program]], apply: _Apply
    ) -> None:
        group = gui.add_button_group("", list(choices))

        def edit(label: str, program: Program, stage: int) -> Program:
            if not any(values := self._values()):
                raise EditError("", f"{self._name} is 0", "type how far to go")
            return choices[label](program, values if len(values) > 1 else values[0], stage)

        def press() -> None:
            apply(partial(edit, group.value), f"{group.value} by {self._reading()}")

        group.on_click(in_order(press))


def add_typed_edits(gui: viser.GuiApi, apply: _Apply) -> None:
    """`apply` is given an edit of a program and a stage, and its description."""
    offset = _Boxes(gui, "the offset", {f"Offset {axis} (m)": "0" for axis in "xyz"}, METRES)
    shifts = {"Shift terminal": edits.shift_terminal, "Shift grasp": edits.move_contact}
    offset.add_buttons(gui, shifts, apply)
    angle = _Boxes(gui, "the angle", {"Angle (°)": "15"}, DEGREES)
    turns = {"Turn terminal": edits.turn_terminal, "Turn grasp": edits.rotate_contact}
    angle.add_buttons(gui, turns, apply)
