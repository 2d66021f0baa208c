"""`python -m isaac_tune.wrap_resources` is `isaac-tune wrap`."""

import sys

from isaac_tune.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["wrap", *sys.argv[1:]]))
