"""`effect_spec.outputs`, raising this package's error."""

from functools import partial

from effect_spec import outputs

from pewam_model import ModelError

__all__ = ["check_output", "write_atomically"]

check_output = partial(outputs.check_output, error=ModelError)
write_atomically = partial(outputs.write_atomically, error=ModelError)
