"""The gkfuse command."""

import os
import sys

from gkfuse._picture import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["gkfuse", *sys.argv[1:]])


if __name__ == "__main__":
    main()
