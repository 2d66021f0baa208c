"""`python -m isaac_tune.task_runner` is `isaac-tune tasks`."""

import sys

from isaac_tune.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tasks", *sys.argv[1:]]))
