"""`effect_spec.outputs`, raising this package's error."""

from functools import partial

from effect_spec import outputs

from pewam_control.protocols import SetupError

__all__ = ["check_output", "replacing", "write_atomically"]

check_output = partial(outputs.check_output, error=SetupError)
replacing = partial(outputs.replacing, error=SetupError)
write_atomically = partial(outputs.write_atomically, error=SetupError)
