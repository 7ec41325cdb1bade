"""The panel of controls, and what each one does.

Callbacks are coroutines, so viser runs them one at a time and in order. Only a run has a thread.
"""

from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from html import escape
from threading import Event, Thread
from typing import Any

import numpy as np
import viser
from effect_spec import Program, ProgramError, edits, summary

from pewam_control.editor.draft import Draft
from pewam_control.editor.handles import Edit, Handles
from pewam_control.editor.rehearsal import rehearse
from pewam_control.editor.view import CONTACT, TERMINAL, TRACK, View
from pewam_control.protocols import Policy, SetupError

__all__ = ["Page"]

_GOOD, _BAD, _PLAIN = "#0b7a3e", "#c22", "inherit"
_MOST_WARNINGS = 5
_LEGEND = (
    (TERMINAL, "Terminal: drag an arrow or a square to move it, or its arc to turn it."),
    (CONTACT, "Grasp: drag the arc at the track's start to turn it."),
    (TRACK, "Track: it bends to follow the terminal."),
)


class Page:
    def __init__(
        self,
        server: viser.ViserServer,
        draft: Draft,
        make_policy: Callable[[], Policy],
        policy_name: str,
        robot: str,
    ) -> None:
        self._server, self._draft = server, draft
        self._view = View(server, draft.program)
        self._handles = Handles(server.scene, self._view, self.edit)
        self._rehearse = partial(rehearse, server, self._view, make_policy=make_policy, robot=robot)
        self._setting = f"{policy_name} policy, simulated on {robot}"
        self._stop, self._thread = Event(), Thread()
        self._add_controls(server.gui)
        self._redraw()

    def close(self) -> None:
        """End any run, and take its arm and its verdict off the page."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()
        self._server.scene.add_frame("/arm", show_axes=False).remove()
        self._verdict.content = ""

    def _add_controls(self, gui: viser.GuiApi) -> None:
        program = self._draft.program
        gui.add_html(_html([program.name or "(no name)"]))
        names = [summary.printable(f"{i}: {s.entity}") for i, s in enumerate(program.stages)]
        self._stage = gui.add_dropdown("Stage", names)
        self._stage.on_update(_in_order(self._redraw))
        self._progress = gui.add_slider("Progress %", 0, 100, 1, 0)
        self._progress.on_update(_in_order(self._scrub))
        self._facts = gui.add_html("")
        with gui.add_folder("Type an edit"):
            offset = gui.add_vector3("Offset (m)", (0.0, 0.0, 0.0), step=0.001)
            self._edit_buttons(offset, Terminal=edits.shift_terminal, Grasp=edits.move_contact)
            angle = gui.add_number("Angle (°)", 15.0, step=1.0)
            self._edit_buttons(angle, Terminal=edits.turn_terminal, Grasp=edits.rotate_contact)
        self._undo = self._button("Undo", partial(self._change, self._draft.undo))
        self._redo = self._button("Redo", partial(self._change, self._draft.redo))
        self._button("Save", self._save)
        self._run = self._button("Run in the simulator", self._start_or_stop)
        # Text that comes and goes is under the buttons, so that they never move from the mouse.
        self._status, self._verdict, self._warnings = (gui.add_html("") for _ in range(3))
        with gui.add_folder("How to drag"):
            gui.add_html("".join(_html([line], mark=colour) for colour, line in _LEGEND))
            gui.add_html(_html(["Drag the background to orbit, and scroll to zoom."]))

    def _button(self, label: str, action: Callable[[], None]) -> viser.GuiButtonHandle:
        button = self._server.gui.add_button(label)
        button.on_click(_in_order(action))
        return button

    def _edit_buttons(
        self, amount: viser.GuiInputHandle[Any], **choices: Callable[..., Program]
    ) -> None:
        verb = "Shift" if isinstance(amount.value, tuple) else "Turn"
        by_label = {f"{verb} {name.lower()}": edit for name, edit in choices.items()}
        group = self._server.gui.add_button_group("", list(by_label))

        def apply() -> None:
            if np.any(amount.value):
                self.edit(lambda program: by_label[group.value](program, amount.value, self._index))
            else:
                self._status.content = _html([f"Not changed: {amount.label} is 0"], _BAD)

        group.on_click(_in_order(apply))

    @property
    def _index(self) -> int:
        return self._stage.options.index(self._stage.value)

    def edit(self, edit: Edit) -> None:
        """Make one of effect-spec's edits and draw its result, or say why it was refused."""
        self._change(partial(self._draft.apply, edit))

    def _change(self, change: Callable[[], None]) -> None:
        try:
            change()
        except ProgramError as error:
            self._status.content = _html([f"Not changed: {error}"], _BAD)
        else:
            self._status.content = "" if self._draft.is_saved else _html(["Unsaved edits"])
        self._redraw()

    def _save(self) -> None:
        try:
            self._status.content = _html([f"Saved {self._draft.save()}"], _GOOD)
        except ProgramError as error:
            self._status.content = _html([f"Not saved: {error}"], _BAD)

    def _redraw(self) -> None:
        self.close()
        program, index = self._draft.program, self._index
        with self._server.atomic():
            self._view.draw(program, index)
            self._view.scrub(self._progress.value / 100)
            self._handles.draw(program, index)
        stage = program.stages[index]
        lines = [
            f"{label} {', '.join(f'{x:z.3f}' for x in np.mean(points, axis=0))} m"
            for label, points in (("Terminal", stage.terminal), ("Grasp", stage.contact.points))
        ]
        self._facts.content = _html(lines)
        self._warnings.content = _html(summary.warnings(program)[:_MOST_WARNINGS], _BAD)
        self._undo.disabled, self._redo.disabled = not self._draft.past, not self._draft.future

    def _scrub(self) -> None:
        self.close()
        self._view.scrub(self._progress.value / 100)

    def _start_or_stop(self) -> None:
        was_running = self._thread.is_alive()
        self._scrub()
        if not was_running:
            self._stop.clear()
            self._thread = Thread(target=self._watch, args=(self._draft.program,), daemon=True)
            self._thread.start()

    def _watch(self, program: Program) -> None:
        label, self._run.label = self._run.label, "Stop"
        try:
            if result := self._rehearse(program, stop=self._stop):
                success, (headline, *details) = result
                verdict = _html([headline], _GOOD if success else _BAD)
                self._verdict.content = verdict + _html([self._setting, *details])
        except (ProgramError, SetupError) as error:
            self._verdict.content = _html([f"Not run: {error}"], _BAD)
        finally:
            self._run.label = label


def _in_order(action: Callable[[], None]) -> Callable[[object], Coroutine[None, None, None]]:
    async def callback(_: object) -> None:
        action()

    return callback


def _html(lines: Iterable[str], colour: str = _PLAIN, mark: tuple[int, ...] = ()) -> str:
    """Plain text as HTML. All text reaches the panel through here, or as a dropdown's option."""
    style = f"margin:0 .75rem .4rem;font-size:.8rem;overflow-wrap:anywhere;color:{colour}"
    style += f";border-left:.3rem solid rgb{mark};padding-left:.4rem" * bool(mark)
    return "".join(f'<p style="{style}">{escape(summary.printable(line))}</p>' for line in lines)
