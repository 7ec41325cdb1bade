"""The objects that the user names, on the command line or by clicking in a window."""

import base64
import shlex
import sys
from argparse import Namespace
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import cv2
from effect_spec.outputs import write_atomically

from effect_perception.camera import Image
from effect_perception.errors import InputError
from effect_perception.recording import Prompt

__all__ = ["ask_for_prompts", "corrected", "prompts_of"]

_LARGEST_WINDOW = 1000
_DRAG = 8


def _numbers(option: str, name: str, words: list[str], unit: str = "pixels") -> list[float]:
    try:
        return list(map(float, words))
    except ValueError:
        given = shlex.join([option, name, *words])
        raise InputError(f"In {given}, all but the name must be numbers of {unit}.") from None


def prompts_of(args: Namespace) -> dict[str, Prompt]:
    prompts: dict[str, Prompt] = {}
    for name, *words in args.click:
        x, y = _numbers("--click", name, words)
        prompts[name] = Prompt((*prompts.get(name, Prompt()).clicks, (x, y)))
    for name, *words in args.box:
        if (known := prompts.get(name, Prompt())).box:
            raise InputError(f"{name!r} has two boxes. Give each object its own name.")
        x0, y0, x1, y1 = _numbers("--box", name, words)
        prompts[name] = replace(known, box=(x0, y0, x1, y1))
    return prompts


def corrected(prompts: dict[str, Prompt], args: Namespace) -> dict[str, Prompt]:
    """With what the other options say of the prompted objects."""
    for option in ("shape", "size", "joint", "support", "click_at"):
        flag = "--" + option.replace("_", "-")
        for name, *words in getattr(args, option):
            if (known := prompts.get(name)) is None:
                raise InputError(
                    f"{flag} needs a prompted name ({', '.join(prompts)}), not {name!r}."
                )
            change: dict[str, Any] = {option: words[0]}
            if option == "size":
                change = {"size": _numbers(flag, name, words, "metres")[0]}
            elif option == "click_at":
                change = {
                    "later": (
                        *known.later,
                        tuple(_numbers(flag, name, words, "seconds and pixels")),
                    )
                }
            prompts = prompts | {name: replace(known, **change)}
    return prompts


def _pick(tk: Any, first: Image) -> dict[str, Prompt]:
    factor, prompts = ceil(max(first.color.shape) / _LARGEST_WINDOW), dict[str, Prompt]()
    shown = first.color[::factor, ::factor, ::-1]
    root = tk.Tk()
    root.title("effect-perception")
    hint = "Type a name, then click the object or drag a box round it. Enter finishes."
    tk.Label(root, text=hint).pack()
    name = tk.Entry(root)
    name.insert(0, "object")
    name.pack()
    name.focus_force()
    picture = tk.PhotoImage(data=base64.b64encode(cv2.imencode(".png", shown)[1].tobytes()))
    canvas = tk.Canvas(root, width=shown.shape[1], height=shown.shape[0], highlightthickness=0)
    canvas.create_image(0, 0, image=picture, anchor="nw")
    canvas.pack()
    pressed: list[tuple[int, int]] = []

    def released(event: Any) -> None:
        ends = pressed[-1], (event.x, event.y)
        (x0, x1), (y0, y1) = (
            sorted(min(max(value, 0), side - 1) for value in values)
            for values, side in zip(zip(*ends, strict=True), shown.shape[1::-1], strict=True)
        )
        known = prompts.get(key := name.get().strip() or "object", Prompt())
        if min(x1 - x0, y1 - y0) > _DRAG:
            prompts[key] = replace(known, box=(x0 * factor, y0 * factor, x1 * factor, y1 * factor))
        else:
            prompts[key] = replace(known, clicks=(*known.clicks, (x0 * factor, y0 * factor)))
        canvas.create_rectangle(x0 - 2, y0 - 2, x1 + 2, y1 + 2, outline="#0df", width=2)
        canvas.create_text(x1 + 6, y0, text=key, fill="#0df", anchor="w")

    canvas.bind("<ButtonPress-1>", lambda event: pressed.append((event.x, event.y)))
    canvas.bind("<ButtonRelease-1>", released)
    root.bind("<Return>", lambda _: root.destroy())
    root.mainloop()
    return prompts


def ask_for_prompts(first: Image, fallback: Path) -> dict[str, Prompt]:
    """Shows the first frame to click on. With no display, saves it as `fallback` and raises."""
    cause = "nothing was clicked"
    try:
        import tkinter
    except ImportError:
        cause = "this Python has no Tk to open a window with"
    else:
        try:
            if prompts := _pick(tkinter, first):
                words = [("--click", n, *xy) for n, p in prompts.items() for xy in p.clicks]
                given = [*words, *(("--box", n, *p.box) for n, p in prompts.items() if p.box)]
                again = shlex.join(str(word) for option in given for word in option)
                print(f"The same prompts, for next time: {again}", file=sys.stderr)
                return prompts
        except tkinter.TclError:
            cause = "there is no display to click on"
    write_atomically(fallback, cv2.imencode(".png", first.color[..., ::-1])[1].tobytes())
    raise InputError(
        f"No object is named, and {cause}. The first frame is in {fallback}: read a pixel of the "
        "object from it, and give --click NAME X Y."
    )
