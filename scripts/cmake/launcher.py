#!python
"""The `opvet` that pip puts on PATH: starts the program, with this environment's Python as the one for kernels."""

import os
import signal
import sys

prefix = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
os.environ["OPVET_PYTHON"] = os.environ.get("OPVET_PYTHON") or sys.executable
signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
os.execv(os.path.join(prefix, "libexec", "opvet"), sys.argv)
