"""`python -m pytest_sciscore` is the sciscore command."""

import sys

from pytest_sciscore.cli import main

if __name__ == "__main__":
    sys.exit(main())
