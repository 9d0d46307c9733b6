"""pytest's plugin: the defaults of a run's checks, their summary and reports, and where a crash is told."""

import os

import pytest

from ._cases.options import Options, run_defaults
from ._plugin import flags
from ._plugin.memory import Memory
from ._plugin.records import Recorder
from ._plugin.report_files import ReportFiles
from ._plugin.summary import Summary
from ._plugin.watching import Watching
from ._serving import session as serving


def pytest_addoption(parser: pytest.Parser) -> None:
    flags.add_to(parser)


def pytest_configure(config: pytest.Config) -> None:
    # A test may run pytest itself, so the end of a run puts back what it has found.
    patch = pytest.MonkeyPatch()
    # pytest captures nothing now. What it captures later is lost if the process dies.
    crash_stream = os.dup(2)
    config.add_cleanup(lambda: os.close(crash_stream))
    config.add_cleanup(patch.undo)
    patch.setattr(serving, "crash_stream", crash_stream)
    for name, value in flags.defaults_in(config).items():
        patch.setitem(run_defaults, name, value)

    paths = flags.report_paths_in(config)
    recorder = Recorder(keeps_reports=bool(paths))
    config.pluginmanager.register(recorder)
    if config.getoption("opvet_watch"):
        config.pluginmanager.register(Watching())
    if cache := getattr(config, "cache", None):
        config.pluginmanager.register(Memory(cache))
    if hasattr(config, "workerinput"):  # of pytest-xdist, whose main process gets the records
        return
    if paths:
        config.pluginmanager.register(ReportFiles(recorder, paths, run_defaults.get("seed", Options.seed)))
    config.pluginmanager.register(Summary(recorder))
