"""The arguments that vary beyond the numbers and tensors of the call: optional ones, words, and who needs a gradient."""

import re
from dataclasses import dataclass, field
from typing import Any

from .._values.arrays import FLOATS, dtype_of, framework_of, to_numpy
from .arguments import ABSENT, AS_NUMBER, NAMES_OF_PROMISES, REQUIRES_GRAD, SAME_AS, can_vary
from .case import Case
from .signatures import defaults_of, may_read, only_passes_on, parameters_of, takes_keyword, words_compared_with

# The words that PyTorch's own functions take, for a reference that only passes one on.
USUAL_WORDS = {
    "reduction": ["mean", "sum", "none"],
    "approximate": ["none", "tanh"],
    "rounding_mode": ["floor", "trunc"],
    "reduce": ["sum", "prod", "mean", "amax", "amin"],
    "padding_mode": ["zeros", "border", "reflection"],
}
# What a None stands for, by its name where no annotation tells.
NAMES_OF_REALS = re.compile(
    r"scale|scaling|eps|cap|alpha|beta|temperature|threshold|limit|clip|clamp|^(min|max)(_val\w*)?$"
)
NAMES_OF_INTEGERS = re.compile(r"window|_size|_len|_idx|ignore_index|^top_?k$|^(dim|axis)$|_dim$|divisor")
SOME_REALS, SOME_INTEGERS = [0.1, 0.5, 2.5, 30.0], [1, 2, 5, 33]
# In place of a tensor whose range holds them. Every dtype has them exactly.
STAND_IN_NUMBERS = [0.75, -0.75]
# Each pair of inputs costs a call.
MOST_INPUTS_WITH_STAND_INS = 6
# Kernels give these no gradient by design.
NAMES_OF_CONSTANTS = re.compile(
    r"cos|sin(?!k)|freq|mask|target|label|teacher|running|slope|table|scale|zero|noise|uniform|rand|^(ref|old)_|advantage"
)


def is_constant_by_design(name: str, array: Any) -> bool:
    return bool(NAMES_OF_CONSTANTS.search(name.lower())) or array.ndim == 0


@dataclass
class Hint:
    """As ScalarHint in src/explore/subjects."""

    name: str
    values: list[Any]
    is_default: bool = False
    is_seldom: bool = False
    gradient_of: str = ""
    stand_in_for: list[str] = field(default_factory=list)


@dataclass
class Hints:
    hints: list[Hint] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, case: Case, kernel: Any, reference: Any, elsewhere: set[str]) -> "Hints":
        """`elsewhere` has the arguments that another case changes. It notes in the call what may now vary."""
        found, arguments = cls(), case.call.arguments
        for name, value in {**case.call.defaults, **arguments.given}.items():
            is_given = name in arguments.given
            if name in case.bounds.kept or name in elsewhere or (is_given and name not in arguments.constants):
                continue
            can_pass = is_given or takes_keyword(kernel, name, len(arguments.names))
            if can_pass and (
                hint := hint_for(name, value, reference) or words_of_kernel(name, value, kernel, reference)
            ):
                arguments.further.append(name)
                found.hints.append(hint)
            elif can_pass and (value is None or isinstance(value, (str, bool))):
                found.unreached.append(f"{name} other than {value!r}")
        found.add_absences(case, kernel)
        found.add_gradients(case)
        found.add_stand_ins(case)
        return found

    def add_absences(self, case: Case, kernel: Any) -> None:
        """None may mean another thing to a kernel that has the argument under another name."""
        of_kernel = case.call.defaults if only_passes_on(kernel) else defaults_of(kernel)
        for name in case.call.arguments.arrays:
            is_optional = all(name in one and one[name] is None for one in (case.call.defaults, of_kernel))
            if is_optional and name not in case.bounds.kept and name not in case.changing:
                self.hints.append(Hint(name + ABSENT, [True], is_seldom=True))

    def add_stand_ins(self, case: Case) -> None:
        """A Python number takes another path than a tensor does, and so may one tensor that is given twice."""
        free = {
            name: array
            for name, array in case.call.arguments.arrays.items()
            if name in case.call.inputs and name not in (*case.bounds.kept, *case.changing)
            if dtype_of(array) in FLOATS and 0 not in array.shape
        }
        signed: dict[Any, list[str]] = {}  # by shape and dtype
        for name, array in list(free.items())[:MOST_INPUTS_WITH_STAND_INS]:
            entries = to_numpy(array)
            low, high = float(entries.min()), float(entries.max())
            numbers = [number for number in STAND_IN_NUMBERS if low <= number <= high]
            if numbers and name != next(iter(case.call.inputs)):
                self.hints.append(Hint(name + AS_NUMBER, numbers, stand_in_for=[name]))
            if low < 0 < high and name not in case.bounds.domains:
                alike = signed.setdefault((tuple(array.shape), dtype_of(array)), [])
                self.hints += [Hint(name + SAME_AS, list(alike), stand_in_for=[name, *alike])] if alike else []
                alike.append(name)

    def add_gradients(self, case: Case) -> None:
        """A backward has a branch for each gradient that is not wanted, and may lack one that the test never wants."""
        wanted = case.differentiated(is_asked=False)
        for name, array in case.call.inputs.items():
            is_float = framework_of(array) == "torch" and dtype_of(array) in FLOATS
            if not wanted or not is_float or name in case.bounds.kept or name in case.changing:
                continue
            if name in wanted:
                self.hints += [Hint(name + REQUIRES_GRAD, [False], is_seldom=True, gradient_of=name)] * (
                    len(wanted) > 1
                )
            elif is_constant_by_design(name, array):
                self.unreached.append(f"a gradient by {name}")
            else:
                self.hints.append(Hint(name + REQUIRES_GRAD, [True], gradient_of=name))


def hint_for(name: str, value: Any, reference: Any) -> Hint | None:
    """For an argument that is left at its default, or that is a word or None."""
    if can_vary(name, value):
        return Hint(name, [value], is_default=True)
    if value is not None and not isinstance(value, str):
        return None
    if words := [word for word in words_compared_with(reference, name) + USUAL_WORDS.get(name, []) if word != value]:
        return Hint(name, words)
    annotation = str(getattr(parameters_of(reference).get(name), "annotation", ""))
    if value is not None or "Tensor" in annotation:
        return None
    if re.search(r"\bfloat\b", annotation) or (NAMES_OF_REALS.search(name) and not re.search(r"\bint\b", annotation)):
        return Hint(name, SOME_REALS)
    return Hint(name, SOME_INTEGERS) if re.search(r"\bint\b", annotation) or NAMES_OF_INTEGERS.search(name) else None


def words_of_kernel(name: str, value: Any, kernel: Any, reference: Any) -> Hint | None:
    """A word that only the kernel reads, such as a back end, may change no result."""
    if not isinstance(value, str) or NAMES_OF_PROMISES.search(name) or may_read(reference, name):
        return None
    words = [word for word in words_compared_with(kernel, name) if word != value]
    return Hint(name, words) if words else None
