"""What every control on the panel shares: how its callbacks run, and how its text is shown."""

from collections.abc import Callable, Coroutine, Iterable
from html import escape

from effect_spec import summary

__all__ = ["BAD", "GOOD", "html", "in_order"]

GOOD, BAD = "#0b7a3e", "#c22"


def in_order(action: Callable[[], None]) -> Callable[[object], Coroutine[None, None, None]]:
    """As a coroutine, which viser runs one at a time and in order, and not on its threads."""

    async def callback(_: object) -> None:
        action()

    return callback


def html(lines: Iterable[str], colour: str = "inherit", mark: tuple[int, ...] = ()) -> str:
    """Plain text as HTML. All text reaches the panel through here, or as a dropdown's option."""
    style = f"margin:0 .75rem .4rem;font-size:.8rem;overflow-wrap:anywhere;color:{colour}"
    style += f";border-left:.3rem solid rgb{mark};padding-left:.4rem" * bool(mark)
    return "".join(f'<p style="{style}">{escape(summary.printable(line))}</p>' for line in lines)
