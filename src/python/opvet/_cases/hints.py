"""The arguments that vary beyond the numbers and tensors of the call: optional ones, words, and who needs a gradient."""

import re
from dataclasses import dataclass, field
from typing import Any

from .._values.arrays import FLOATS, dtype_of, framework_of
from .arguments import ABSENT, REQUIRES_GRAD, can_vary
from .case import Case
from .signatures import defaults_of, only_passes_on, parameters_of, takes_keyword, words_compared_with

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
# Kernels give these no gradient by design.
NAMES_OF_CONSTANTS = re.compile(
    r"cos|sin(?!k)|freq|mask|target|label|teacher|running|slope|table|scale|zero|noise|uniform|rand|^(ref|old)_|advantage"
)


@dataclass
class Hint:
    """As ScalarHint in src/explore/subjects."""

    name: str
    values: list[Any]
    is_default: bool = False
    is_seldom: bool = False
    gradient_of: str = ""


@dataclass
class Hints:
    hints: list[Hint] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)  # the optional tensors that only this case has

    @classmethod
    def of(cls, case: Case, kernel: Any, reference: Any, is_tensor: set[str]) -> "Hints":
        """`is_tensor` has the optional arguments that another case fills. It notes in the call what may now vary."""
        arguments = case.call.arguments
        found = cls(added=[name for name in arguments.arrays if name in is_tensor])
        for name, value in {**case.call.defaults, **arguments.given}.items():
            is_given = name in arguments.given
            if name in case.bounds.kept or name in is_tensor or (is_given and name not in arguments.constants):
                continue
            can_pass = is_given or takes_keyword(kernel, name, len(arguments.names))
            if can_pass and (hint := hint_for(name, value, reference)):
                arguments.further.append(name)
                found.hints.append(hint)
            elif can_pass and (value is None or isinstance(value, (str, bool))):
                found.unreached.append(f"{name} other than {value!r}")
        found.add_absences(case, kernel)
        found.add_gradients(case)
        return found

    def add_absences(self, case: Case, kernel: Any) -> None:
        """None may mean another thing to a kernel that has the argument under another name."""
        of_kernel = case.call.defaults if only_passes_on(kernel) else defaults_of(kernel)
        for name in case.call.arguments.arrays:
            is_optional = all(name in one and one[name] is None for one in (case.call.defaults, of_kernel))
            if is_optional and name not in case.bounds.kept and name not in case.changing:
                self.hints.append(Hint(name + ABSENT, [True], is_seldom=True))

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
            elif NAMES_OF_CONSTANTS.search(name.lower()) or array.ndim == 0:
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
