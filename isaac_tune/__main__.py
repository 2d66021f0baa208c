"""`python -m isaac_tune` is `isaac-tune`."""

import sys

from isaac_tune.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
