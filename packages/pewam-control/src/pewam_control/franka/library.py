"""Loads franky, and puts its refusals into words."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from effect_spec.extras import how_to_install

from pewam_control.franka.faults import REMEDIES
from pewam_control.protocols import SetupError

__all__ = ["INSTALL_BUILD", "ModeError", "franky", "optional", "refusal", "require_simulator"]

_LIBFRANKA = {
    3: "0.7.1",
    4: "0.8.0",
    5: "0.9.2",
    6: "0.12.1",
    7: "0.13.3",
    8: "0.14.2",
    9: "0.17.0",
    10: "0.21.2",
}
"""The libfranka in franky's build for each robot server version."""
INSTALL_BUILD = (
    "uv pip install --no-deps --reinstall-package franky-control --index INDEX "
    "'franky-control>=2,<3'"
)
"""Without `--reinstall-package`, the build that is there satisfies uv, and nothing changes."""
_MODES = {
    "User stopped": REMEDIES["user stop"],
    "Guiding": "Let go of the guiding buttons while it connects",
    "Other": "Unlock the joints in Desk",
    "Move": "End the other program that is moving it",
    "": REMEDIES["reflex"],
}


class ModeError(SetupError):
    """The robot answers, but in its present mode takes no settings, so franky cannot connect."""


def optional(module: str) -> Any:
    """A module that the `franka` extra brings."""
    try:
        return import_module(module)
    except ImportError as error:
        fix = how_to_install("pewam-control[franka]", "franka")
        raise SetupError(f"a Franka needs {module}, on Linux x86-64 ({error}). {fix}") from error


def franky() -> Any:
    optional("effect_perception")
    return optional("franky")


def require_simulator() -> None:
    if find_spec("franky_sim") is None:
        fix = how_to_install("pewam-control[franka-sim]", "test")
        raise SetupError(f"this needs franky-sim, on Linux x86-64. {fix}")


def refusal(part: str, address: str, error: Exception) -> SetupError:
    """Why `part`, the "arm" or the "hand", could not be connected to."""
    library, said = franky(), " ".join(str(error).split()).rstrip(".!")
    if isinstance(error, library.IncompatibleVersionException):
        found = re.search(r"server version: *(\d+)", said, re.IGNORECASE)
        version = int(found[1]) if found else 0
        build = f", built with libfranka {_LIBFRANKA[version]}" if version in _LIBFRANKA else ""
        fix = (
            f"Get the index for robot server version {version or 'above'}{build}, from franky's "
            f"installation page. Run `{INSTALL_BUILD}`, then use `uv run --no-sync` to keep it"
        )
    elif "not possible in the current mode" in said:
        # libfranka names the mode from 0.9 on.
        mode = next((name for name in _MODES if name in said), "")
        return ModeError(f"the {part} at {address} refuses: {said}. {_MODES[mode]}")
    elif "UDP receive" in said:
        fix = "It answers but sends no state: let its UDP through the firewall, with no NAT between"
    elif part == "hand":
        fix = "If the arm answers, the hand is unplugged or is not chosen as Desk's end effector"
    else:
        fix = (
            "Check that the cable goes to the control box and not the arm's base, that the joints "
            "are unlocked, that FCI is activated in Desk and that no other program is connected"
        )
    return SetupError(f"cannot use the {part} at {address}: {said}. {fix}")
