"""The lines at the end of a run that say what each test has left open, so that a green one is honest."""

import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._report import KINDS
from .records import Record, Recorder

MOST_LINES = 2  # of a test, so that a screen holds a dozen tests
# A phrase that is cut shorter says nothing, so a test whose name is very long gets a further line instead.
LEAST_PHRASE_WIDTH = 16
ELLIPSIS = "..."
INDENT = "  "
GLUE = "\N{NO-BREAK SPACE}"  # keeps the words of a label on one line, where a search finds them


def printable(text: str) -> str:
    return "".join(one if one.isprintable() else ascii(one).strip("'") for one in text)


def clipped(phrase: str, width: int | None) -> str:
    """After a whole word where one fits, since a part of a number would read as another."""
    phrase = printable(phrase).strip()
    if width is None or len(phrase) <= width:
        return phrase
    return textwrap.wrap(phrase, width - len(ELLIPSIS), break_on_hyphens=False)[0].rstrip(",") + ELLIPSIS


def joined(phrases: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(phrases))


class Gaps(NamedTuple):
    """What the checks of one test have left open."""

    limits: tuple[tuple[str, str], ...]  # each kind, with what it needs
    never_reached: str
    not_traced: str

    @classmethod
    def of(cls, records: list[Record]) -> "Gaps":
        needs: dict[str, list[str]] = {}
        for kind, phrases in (limit for record in records for limit in record.limits):
            needs.setdefault(kind, []).append(" and ".join(phrases))
        return cls(
            tuple((kind, joined(filter(None, needs[kind]))) for kind in sorted(needs, key=KINDS.index)),
            joined(phrase for record in records for phrase in record.never_reached),
            joined(phrase for record in records for phrase in record.not_traced),
        )

    def text(self, phrase_width: int | None) -> str:
        limits = [f"{kind} ({clipped(needs, phrase_width)})" if needs else kind for kind, needs in self.limits]
        parts = {
            "limits": ", ".join(limits),
            f"never{GLUE}reached": clipped(self.never_reached, phrase_width),
            f"not{GLUE}traced": clipped(self.not_traced, phrase_width),
        }
        return "; ".join(f"{label}: {text}" for label, text in parts.items() if text)


def lines_for(title: str, gaps: Gaps, width: int, is_whole: bool) -> list[str]:
    """Only phrases are cut: the title, each label and each kind always show."""
    for phrase_width in [None] if is_whole else [None, *range(MOST_LINES * width, LEAST_PHRASE_WIDTH - 1, -1)]:
        text = f"{printable(title)} - {gaps.text(phrase_width)}"
        lines = textwrap.wrap(text, width, subsequent_indent=INDENT, break_on_hyphens=False)
        if len(lines) <= MOST_LINES:
            break
    return [line.replace(GLUE, " ") for line in lines]


def summary_lines(records: dict[str, list[Record]], width: int, is_whole: bool) -> list[str]:
    """The parameters of one test function share their lines where these are the same."""
    groups: dict[tuple[str, Gaps], list[str]] = {}
    for test in sorted(records):
        if any(gaps := Gaps.of(records[test])):
            groups.setdefault((test if is_whole else test.partition("[")[0], gaps), []).append(test)
    lines = []
    for (_, gaps), (first, *others) in groups.items():
        lines += lines_for(f"{first} and {len(others)} more" if others else first, gaps, width, is_whole)
    return lines


class Summary:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        width = terminalreporter.config.get_terminal_writer().fullwidth
        if lines := summary_lines(self.recorder.records, width, is_whole=terminalreporter.verbosity > 0):
            terminalreporter.write_sep("-", "opvet: what the checks leave open")
            for line in lines:
                terminalreporter.write_line(line)
