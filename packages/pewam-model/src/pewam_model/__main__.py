"""For `torchrun -m pewam_model train ...`."""

import sys

from pewam_model.cli import main

if __name__ == "__main__":
    sys.exit(main())
