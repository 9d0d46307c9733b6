"""Checks a kernel against its plain reference, with no tolerance to choose: `opvet.check(kernel, reference, args)`."""

from ._check import check, check_module
from ._report import Error, Finding, Mismatch, Report, WatchReport
from ._repro import load_repro
from ._watch.entry import watch

__version__ = "0.2.0"

__all__ = ["Error", "Finding", "Mismatch", "Report", "WatchReport", "check", "check_module", "load_repro", "watch"]
