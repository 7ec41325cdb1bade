"""For `torchrun -m pewam_model train ...`."""

import sys

from pewam_model.cli import main

__all__: list[str] = []

if __name__ == "__main__":
    sys.exit(main())
