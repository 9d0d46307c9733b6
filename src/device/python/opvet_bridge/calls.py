"""One call of a kernel: what it raises, and whether what it returns is well formed."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .complex_kernels import ComplexArrays
from .failure import BeyondOpvet, Failure, Fault, explain, summary
from .frameworks.base import Autograd
from .generators import SEED_THAT_FORBIDS_DRAWS, generator_states
from .graph import ABSENT, Graph, Node, NodeKind
from .guards import check_written, poisoning_fresh_memory
from .kernel_file import KernelFile
from .large_blocks import LEAST_BYTES, packed_copy
from .memory_cap import MemoryCap
from .observing.observer import Observer
from .tensors import DTYPES, Tensor, TensorType, name_of, numpy_dtype, same_shape

NO_CONTEXT = contextlib.nullcontext()


class Caller:
    owes_gradient = False  # the kernel has shown one for other arguments

    def __init__(self, file: KernelFile, note_running: Callable[[str], None], is_baseline: bool) -> None:
        self.is_baseline = is_baseline
        self.file = file
        self.framework = file.framework
        self.note_running = note_running
        self.is_dtype_declared = False
        self.seed = 0
        self.memory_cap = MemoryCap()
        self.observer: Observer | None = None  # only under that cap
        self.complex_arrays = ComplexArrays()

    @contextlib.contextmanager
    def request(self, seconds: float) -> Iterator[None]:
        """Surrounds the answer to a request. In a worker of its own, opvet keeps the time."""
        with (
            self.framework.full_precision() if self.is_baseline else self.framework.as_kernel(),
            poisoning_fresh_memory() if self.framework.has_uninitialised_arrays else NO_CONTEXT,
        ):
            yield

    def inputs_for(self, graph: Graph, received: list[Tensor]) -> list[Tensor]:
        return received

    def begin(self, graph: Graph, seed: int) -> None:
        """Comes before each run. DTYPES promises a forward and a backward, and no other derivative."""
        kernels = [node.kernel for node in graph.nodes if node.kernel]
        is_promised = len(graph.gradient_steps) < 2 and not graph.has_tangent_step
        self.is_dtype_declared = is_promised and all(map(self.file.dtypes_of, kernels))
        self.seed = seed
        self.framework.begin(graph)

    def watching(self, function: Callable[..., Any]) -> contextlib.AbstractContextManager[Any]:
        return self.observer.watching() if self.observer else NO_CONTEXT

    def attempt(self, subject: str, function: Callable[..., Any], /, *arguments: Any, **attrs: Any) -> Any:
        """Runs code that is not ours, and turns whatever it raises into a Failure."""
        self.note_running(subject)
        try:
            if self.memory_cap.is_wanted and function != self.framework.to_numpy:
                with self.memory_cap, self.watching(function):
                    result = function(*arguments, **attrs)
            else:
                result = function(*arguments, **attrs)
            self.framework.finish()
        except Failure:
            raise
        except BeyondOpvet as error:
            raise Failure(Fault.BEYOND_OPVET, str(error)) from None
        except BaseException as error:  # noqa: BLE001
            raise self.failure_for(subject, error) from None
        return result

    def failure_for(self, subject: str, error: BaseException) -> Failure:
        try:
            self.framework.finish()
        except Exception:  # noqa: BLE001
            return Failure(Fault.CRASH, explain(subject, error))

        def says(phrases: tuple[str, ...]) -> bool:
            return any(words in str(error) for words in phrases)

        if isinstance(error, MemoryError) or says(self.framework.lacks_memory):
            if self.memory_cap.is_wanted:
                return Failure(Fault.BEYOND_OPVET, "it would take too much memory")
            return Failure(Fault.CRASH, explain(subject, error))  # what the worker holds would starve later cases too
        if says(self.framework.misshapes) and not self.is_baseline:
            return Failure(Fault.MALFORMED, explain(subject, error))
        breaks_promise = self.is_dtype_declared and says(self.framework.lacks_dtype)
        if not breaks_promise and (isinstance(error, NotImplementedError) or says(self.framework.lacks)):
            reason = self.framework.plain_reason(str(error).strip().partition("\n")[0])
            return Failure(Fault.UNSUPPORTED, f"{subject}: {reason or summary(error)}")
        return Failure(Fault.EXCEPTION, explain(subject, error) + self.file.hint)

    def call(self, graph: Graph, node: Node, arguments: list[Any]) -> list[Any]:
        """For each output: a tensor of the framework, a NumPy array, or None."""
        attrs, arguments = node.keywords(), self.complex_arrays.arguments_for(node, arguments)
        function = self.file.function_for(node)
        if not self.is_baseline:
            self.framework.poison_free_memory()
        if not node.in_catalogue:
            self.framework.reseed(max(self.seed, 0))
        states = generator_states() if self.seed == SEED_THAT_FORBIDS_DRAWS else None
        try:
            returned = self.attempt(node.kernel, function, *arguments, **attrs)
        except Failure as failure:
            if failure.fault != Fault.EXCEPTION or can_take(function, arguments, attrs):
                raise
            keywords = ["*", *attrs] if attrs else []
            signature = f"{node.kernel}({', '.join(node.input_names + keywords)})"
            if node.kind == NodeKind.OP_JVP:  # a helper of the file may well have that name
                raise Failure(Fault.UNSUPPORTED, f"{node.kernel} cannot be called as {signature}") from None
            raise Failure(failure.fault, f"{failure}\nopvet calls it as {signature}") from None
        if states and states != generator_states():
            raise Failure(Fault.UNSUPPORTED, f"{node.kernel} draws random numbers")
        results = self.complex_arrays.results_of(node, returned if isinstance(returned, (tuple, list)) else (returned,))
        if returned is None and node.kind == NodeKind.OP:
            raise malformed(node, f"returned None, not {', '.join(node.output_names)}")
        if len(results) != len(node.outputs):
            rule = "; a gradient for each input, or None" if node.kind == NodeKind.OP_GRAD else ""
            count = f"{len(results)} result{'s' * (len(results) != 1)}"
            raise malformed(node, f"returned {count}, not {len(node.outputs)} ({', '.join(node.output_names)}{rule})")
        return [self.checked(graph, node, place, result) for place, result in enumerate(results)]

    def checked(self, graph: Graph, node: Node, place: int, result: Any) -> Any:
        value, name = node.outputs[place], node.output_names[place]
        is_gradient = node.kind != NodeKind.OP
        if value == ABSENT or (is_gradient and value not in graph.read_values):
            return None
        if result is None:
            if node.kind == NodeKind.OP_GRAD and not node.in_catalogue:
                return None
            raise malformed(node, f"returned None for {name}")
        declared = graph.types[value] if is_gradient or node.in_catalogue else None
        if self.framework.owns(result):
            dtype, shape = self.framework.type_of(result)
        else:
            result = as_array(
                node, name, result, graph.types[value] or graph.types[graph.inputs[0]] if graph.inputs else None
            )
            dtype, shape = name_of(result.dtype), result.shape
        if declared and node.is_loss and dtype == "float32" and declared.dtype in ("float16", "bfloat16"):
            result, dtype = self.rounded(result, TensorType(declared.dtype, shape)), declared.dtype
        if declared is None and dtype not in DTYPES:
            raise malformed(node, f"returned {name} in dtype {dtype}; opvet has {', '.join(DTYPES)}")
        if declared and dtype != declared.dtype:
            raise malformed(node, f"returned {name} in dtype {dtype}, not {declared.dtype}")
        if declared and not same_shape(shape, declared.shape):
            raise malformed(node, f"returned {name} in shape {list(shape)}, not {list(declared.shape)}")
        return result

    def rounded(self, result: Any, kind: TensorType) -> Any:
        if isinstance(self.framework, Autograd) and self.framework.owns(result):
            return self.framework.convert(result, kind)
        with np.errstate(over="ignore"):
            return result.astype(numpy_dtype(kind.dtype))

    def read(self, subject: str, result: Any) -> np.ndarray:
        if not self.framework.owns(result):
            return np.asarray(result)
        return self.attempt(subject, self.framework.to_numpy, result)  # a lazy framework fails here

    def to_host(self, subject: str, name: str, result: Any, declared: TensorType | None, is_last: bool) -> Tensor:
        """Before further calls it is copied, since it may be a buffer that the kernel will use again."""
        array = self.read(subject, result)
        dtype = numpy_dtype(name_of(array.dtype))
        if not (is_last and array.nbytes >= LEAST_BYTES and array.flags.c_contiguous and array.dtype == dtype):
            array = packed_copy(array, dtype)
        if declared and array.shape != declared.shape and same_shape(array.shape, declared.shape):
            array = array.reshape(declared.shape)
        check_written(subject, name, array)
        return Tensor(array)


def can_take(function: Callable[..., Any], arguments: list[Any], attrs: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **attrs)
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # which means that it has no signature
    return True


def malformed(node: Node, what: str) -> Failure:
    return Failure(Fault.MALFORMED, f"{node.kernel} {what}")


def as_array(node: Node, name: str, result: Any, like: TensorType | None) -> np.ndarray:
    """A Python number has no dtype of its own, and takes that of `like`."""
    if isinstance(result, (np.ndarray, np.generic)):
        return np.asarray(result)
    if isinstance(result, (int, float)):
        adopts = like and "float" in like.dtype and (node.in_catalogue or isinstance(result, float))
        return np.asarray(result).astype(numpy_dtype(like.dtype)) if like and adopts else np.asarray(result)
    kind = type(result)
    hint = "; FRAMEWORK says whose tensors a file takes and returns" if hasattr(result, "shape") else ""
    raise malformed(node, f"returned a {kind.__module__}.{kind.__name__} for {name}, which is no array{hint}")
