"""Why a request has no value, in words for the kernel's author."""

import enum
import os
import traceback

BRIDGE = os.path.dirname(__file__) + os.sep
PACKAGE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "opvet", "")
MOST_FRAMES = 12
MOST_CHARACTERS = 2000


class Fault(enum.IntEnum):
    """As in device/device.hpp."""

    UNSUPPORTED = 0
    EXCEPTION = 1
    CRASH = 2
    TIMEOUT = 3
    MALFORMED = 4
    GUARD = 5
    BEYOND_OPVET = 6


class Guard(enum.IntEnum):
    """As in base/guard.hpp."""

    UNKNOWN = 0
    STRAY_WRITE = 1
    UNWRITTEN = 2
    CHANGED_INPUT = 3
    OVERWRITTEN_RESULT = 4


class Failure(Exception):
    def __init__(self, cause: Fault | Guard, message: str) -> None:
        super().__init__(message)
        self.fault, self.guard = (Fault.GUARD, cause) if isinstance(cause, Guard) else (cause, Guard.UNKNOWN)


class BeyondOpvet(BaseException):
    """Ends a call without a verdict. It is no Exception, so that a kernel's own handlers let it through."""


def summary(error: BaseException) -> str:
    """As "ValueError: its message"."""
    text = str(error).strip()[:MOST_CHARACTERS]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def frames_text(error: BaseException) -> str:
    """The traceback from the user's first frame on, as lines that follow a message. Empty where there is none."""
    frames = traceback.extract_tb(error.__traceback__)
    if any(frame.filename.startswith(BRIDGE + "adapters") for frame in frames):
        return ""
    shown = [frame for frame in frames if not frame.filename.startswith((BRIDGE, PACKAGE, "<frozen "))]
    if len(shown) > MOST_FRAMES:
        del shown[MOST_FRAMES // 2 : -MOST_FRAMES // 2]
    return "\nTraceback (most recent call last):\n" + "".join(traceback.format_list(shown)).rstrip() if shown else ""


def explain(subject: str, error: BaseException) -> str:
    what = f"called sys.exit({error.code!r})" if isinstance(error, SystemExit) else f"raised {summary(error)}"
    cause = error.__cause__  # often the user's own error, which a compiler or autograd has wrapped
    because = f"\nIts cause was {summary(cause)}{frames_text(cause)}" if cause else ""
    return f"{subject} {what}{frames_text(error)}{because}"
