"""What can be wrong with an input or the set-up."""

from importlib import import_module
from typing import Any

from effect_spec.extras import how_to_install

__all__ = ["InputError", "require"]


class InputError(ValueError):
    """A bad file, option, device or installation. The message names the cause and the fix."""


def require(module: str, extra: str) -> Any:
    """Import a module that one of this package's extras brings."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        fix = how_to_install(f"effect-perception[{extra}]", "perception")
        raise InputError(f"This needs {error.name}, which is not installed. {fix}") from error
    except ImportError as error:
        raise InputError(
            f"{module} is installed but does not load ({error}). Install the system library that "
            "it names; pyrealsense2 needs: sudo apt install libusb-1.0-0 libudev1"
        ) from error
