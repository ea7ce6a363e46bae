# SPDX-License-Identifier: Apache-2.0
"""Hands the process over to the `gatemill` command."""

import os
import signal
import sys

from ._paths import COMMAND


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execv(COMMAND, ["gatemill", *sys.argv[1:]])


if __name__ == "__main__":
    main()
