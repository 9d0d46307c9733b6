"""The options that the plugin adds to pytest's command line."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

import pytest

# What `opvet explore` takes. A value beyond it stops the run at once, and not each of its checks.
MOST_CASES = 1_000_000
MOST_SEED = 2**64 - 1
LEAST_SECONDS, MOST_SECONDS = 1e-3, 1e9


def whole_number(text: str, most: int) -> int:
    with contextlib.suppress(ValueError):
        if 0 <= int(text) <= most:
            return int(text)
    raise argparse.ArgumentTypeError(f"expected a whole number from 0 to {most}, not {text!r}")


def seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if LEAST_SECONDS <= float(text) <= MOST_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(
        f"expected a number of seconds from {LEAST_SECONDS:g} to {MOST_SECONDS:g}, not {text!r}"
    )


def file_name(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("expected the name of a file")
    return text


# By the option of `check` whose default each sets.
DEFAULTS: dict[str, dict[str, Any]] = {
    "cases": {
        "type": lambda text: whole_number(text, MOST_CASES),
        "metavar": "N",
        "help": "the number of variants of each check",
    },
    "seed": {"type": lambda text: whole_number(text, MOST_SEED), "metavar": "N", "help": "other variants"},
    "seconds": {"type": seconds, "metavar": "S", "help": "each check stops making variants in time to end by then"},
    "strict": {"action": "store_true", "help": "limits fail too"},
    "isolate": {"action": "store_true", "help": "run kernels in forks, so that a crash fails only its check"},
}
# By the option of `opvet report` that writes each.
FORMATS = ("html", "json")


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("opvet", "opvet (an option that a check passes itself wins)")
    for name, keywords in DEFAULTS.items():
        group.addoption(f"--opvet-{name}", default=None, **keywords)
    group.addoption("--opvet-watch", action="store_true", help="judge each PyTorch op that a test calls")
    for name in FORMATS:
        purpose = f"write one {name.upper()} report of all checks"
        group.addoption(f"--opvet-{name}", type=file_name, metavar="FILE", help=purpose)


def defaults_in(config: pytest.Config) -> dict[str, Any]:
    return {name: value for name in DEFAULTS if (value := config.getoption(f"opvet_{name}")) is not None}


def report_paths_in(config: pytest.Config) -> dict[str, Path]:
    """By format."""
    named = {name: config.getoption(f"opvet_{name}") for name in FORMATS}
    paths = {name: config.invocation_params.dir / path for name, path in named.items() if path}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise pytest.UsageError("--opvet-html and --opvet-json name the same file")
    return paths
