"""What the code of a function says before it runs: whose it is, its branches and its numbers."""

import ast
import dis
import enum
import functools
import linecache
import math
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

FRAMEWORKS = {
    *("torch", "numpy", "scipy", "jax", "jaxlib", "paddle", "triton", "ml_dtypes", "einops", "sympy"),
    *("onnx", "onnxruntime", "google"),
}
OWN_PACKAGES = {"opvet", "opvet_bridge"}
# A longer table is data, and no list of sizes.
MOST_NUMBERS_OF_TABLE = 32


class Owner(enum.Enum):
    USER = enum.auto()
    OTHER = enum.auto()
    COMPILER = enum.auto()  # torch.compile, which runs other code than was written
    TRITON = enum.auto()


@functools.cache
def owner_of(module: str, file: str) -> Owner:
    package = module.partition(".")[0]
    if module == "torch._dynamo.eval_frame":
        return Owner.COMPILER
    if module in ("triton.runtime.jit", "triton.runtime.interpreter"):
        return Owner.TRITON
    is_standard = file.startswith((sysconfig.get_path("stdlib"), "<frozen")) and "-packages" not in file
    return Owner.OTHER if is_standard or package in FRAMEWORKS | OWN_PACKAGES else Owner.USER


def owner_at(frame: FrameType) -> Owner:
    return owner_of(str(frame.f_globals.get("__name__")), frame.f_code.co_filename)


def place_text(file: str, line: int) -> str:
    return f"{Path(file).name}:{line}"


def ends_in(block: list[ast.stmt], *kinds: type) -> bool:
    return isinstance(block[-1], kinds)


def branches_in(block: list[ast.stmt]) -> Iterator[tuple[int, ast.stmt]]:
    """The line of each `if`, with the first statement of each way on. A way that only raises is no branch."""
    for statement, following in zip(block, [*block[1:], None]):
        if isinstance(statement, ast.If):
            leaves = ends_in(statement.body, ast.Return, ast.Continue, ast.Break)
            other = statement.orelse or ([following] if following and leaves else [])
            for way in (statement.body, other):
                if way and not ends_in(way, ast.Raise, ast.Pass):
                    yield statement.test.lineno, way[0]


@functools.lru_cache(maxsize=64)
def branches_of(source: str) -> dict[int, list[range]]:
    """By the line of an `if`, the lines of each statement that it may lead to."""
    found: dict[int, list[range]] = {}
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the file has changed since it was loaded
        return found
    for node in ast.walk(tree):
        for _, block in ast.iter_fields(node):
            if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                for line, first in branches_in(block):
                    found.setdefault(line, []).append(range(first.lineno, (first.end_lineno or first.lineno) + 1))
    return found


@functools.lru_cache(maxsize=1024)
def branches_in_file_of(code: CodeType, file: str) -> dict[int, list[range]]:
    """Equal code in two files is one key, so the file is another."""
    return branches_of("".join(linecache.getlines(file)))


class Line(NamedTuple):
    constants: list[Any]
    names: list[str]  # of the globals and the variables of a closure that it reads
    operations: set[str]


@functools.lru_cache(maxsize=1024)
def lines_of(code: CodeType) -> dict[int, Line]:
    starts, line = dict(dis.findlinestarts(code)), Line([], [], set())
    lines: dict[int, Line] = {}
    for instruction in dis.get_instructions(code):
        if number := starts.get(instruction.offset):
            line = lines.setdefault(number, Line([], [], set()))
        line.operations.add(instruction.opname)
        if instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT", "RETURN_CONST"):
            line.constants.append(instruction.argval)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            line.names.append(instruction.argval)
    return lines


def numbers_in(value: Any, depth: int = 2) -> list[float]:
    """The smallest integers are axes and exponents, and every search tries them anyway."""
    if type(value).__name__ == "constexpr":  # Triton's
        value = value.value
    if type(value) in (tuple, list, set, frozenset, dict) and len(value) <= MOST_NUMBERS_OF_TABLE and depth > 0:
        return sorted(number for item in value for number in numbers_in(item, depth - 1))
    if type(value) is int and 2 < abs(value) < 2**63:
        return [float(value)]
    return [value] if type(value) is float and math.isfinite(value) and value not in (0, 1) else []


def numbers_at(frame: FrameType) -> tuple[tuple[float, ...], bool]:
    """Those of the line that it is about to run, and whether that line compares."""
    line = lines_of(frame.f_code).get(frame.f_lineno)
    if line is None:
        return (), False
    free = frame.f_code.co_freevars
    named = [(frame.f_locals if name in free else frame.f_globals).get(name) for name in line.names]
    numbers = dict.fromkeys(number for value in line.constants + named for number in numbers_in(value))
    return tuple(numbers), not line.operations.isdisjoint({"COMPARE_OP", "CONTAINS_OP"})
