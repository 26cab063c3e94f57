"""Run `cmbml ARGUMENTS`, and hang in the middle of one stage, so that a test can kill it there.

Usage: python pause_stage.py MARKER STAGE COUNT ARGUMENTS

The stage hangs when it is about to move its COUNTth finished file into place, and creates MARKER.
"""

import itertools
import signal
import sys
from pathlib import Path

from cmbml.cli import main

marker, stage, count = (sys.argv.pop(1) for _ in range(3))
moves = itertools.count(1)


def pause(event, arguments):
    if event == "os.rename" and ".partial-" in str(arguments[0]) and next(moves) == int(count):
        Path(marker).touch()
        signal.pause()


if sys.argv[2] == stage:
    sys.addaudithook(pause)
main()
