"""The `oxel` command, as the wheel installs it."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would not run until the native command had returned.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(sys.argv)
