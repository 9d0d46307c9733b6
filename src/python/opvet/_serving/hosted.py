"""The kernel or the reference of one case, as a device that runs in the caller's process and in its state."""

import bdb
import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
from opvet_bridge.calls import NO_CONTEXT, Caller
from opvet_bridge.cost import TooCostly
from opvet_bridge.failure import Failure, Fault, Guard, explain, frames_text
from opvet_bridge.frameworks.base import Framework
from opvet_bridge.generators import SEED_THAT_FORBIDS_DRAWS
from opvet_bridge.graph import Graph
from opvet_bridge.guards import guarded
from opvet_bridge.kernel_file import KernelFile
from opvet_bridge.protocol import NOTHING
from opvet_bridge.tensors import Tensor, TensorType

from .._cases.case import Case
from .._cases.keys import key_for_seed
from .._cases.outputs import Unlike
from .._values.arrays import device_of, dtype_of, framework_of
from .._values.generators import fingerprint_of, is_generator, reseed
from .._values.kept import keeping_modes
from .._values.trees import leaves, with_leaves
from .earlier_results import EarlierResults
from .interpreter import InterpreterBudget
from .triton_budget import TritonBudget
from .watchdog import TimedOut, Watchdog

# An odd factor keeps seeds apart, and gives an argument another stream than the default generator has.
SEED_STEP = 0x9E3779B1


class Leaving(BaseException):
    """Carries an exception that ends the whole check past every handler, to the caller."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def ends_check(error: BaseException) -> bool:
    """Ctrl-C, a debugger's quit, and pytest's skip, exit and time-out."""
    outcomes = sys.modules.get("_pytest.outcomes")
    of_pytest = (outcomes.OutcomeException, outcomes.Exit) if outcomes else ()
    return isinstance(error, (KeyboardInterrupt, bdb.BdbQuit, *of_pytest))


@contextlib.contextmanager
def as_own_limit() -> Iterator[None]:
    """What opvet's own code raises is no fault of a kernel."""
    try:
        yield
    except Failure:
        raise
    except Exception as error:  # noqa: BLE001
        raise Failure(Fault.BEYOND_OPVET, explain("opvet cannot make this call: its own code", error)) from None


@contextlib.contextmanager
def as_malformed(op: str, is_trial: bool) -> Iterator[None]:
    """Surrounds the reading of what a kernel has returned. As an exception, a fault there would count as a refusal."""
    try:
        yield
    except Failure:
        raise
    except Unlike as error:
        raise Failure(Fault.UNSUPPORTED if is_trial else Fault.MALFORMED, f"{op}: {error}") from None
    except Exception as error:  # noqa: BLE001
        raise Failure(Fault.MALFORMED, explain(f"reading the results of {op}", error)) from None


def require_own_backward(results: list[Any]) -> None:
    from opvet_bridge.frameworks.torch_tape import is_own_backward, nodes_behind  # it imports PyTorch

    if not any(map(is_own_backward, nodes_behind([getattr(result, "grad_fn", None) for result in results]))):
        raise Failure(Fault.UNSUPPORTED, "it has no backward of its own")


class HostedCaller(Caller):
    def __init__(
        self,
        case: Case,
        function: Callable[..., Any],
        framework: Framework,
        note_running: Callable[[str], None],
        is_baseline: bool,
        watchdog: Watchdog | None,
        triton_budget: TritonBudget,
    ) -> None:
        """A fork has no watchdog, since opvet keeps its time."""
        self.case, self.function, self.watchdog = case, function, watchdog
        self.triton_budget = triton_budget
        self.interpreter_budget = InterpreterBudget()
        self.running = ""
        self.tell_running = note_running
        self.placements = case.placements()
        self.generators = list(filter(is_generator, case.call.arguments.constants.values()))
        self.checks_ranges = is_baseline and any(
            framework_of(one) == "torch" and device_of(one) != "cpu" for one in case.call.inputs.values()
        )
        self.undo = contextlib.ExitStack()  # of the latest call
        self.earlier = EarlierResults(self.read)
        self.owes_gradient = case.is_varied and not is_baseline
        super().__init__(KernelFile(self.kernel_module(is_baseline), framework, is_made=True), self.note, is_baseline)

    def note(self, running: str) -> None:
        self.running = running
        self.tell_running(running)

    def kernel_module(self, is_baseline: bool) -> ModuleType:
        case = self.case
        module = ModuleType("reference" if is_baseline else "kernel")
        module.__file__ = getattr(getattr(self.function, "__code__", None), "co_filename", "")
        in_forward = in_backward = case.changing
        if is_baseline:
            in_backward = list(case.call.inputs)
            watched = case.call.arguments.arrays if case.is_varied else ()
            in_forward = [name for name in in_backward if name in case.changing or name not in watched]
        cotangents = ["the cotangents"] if is_baseline or case.changes_cotangents else []
        vars(module).update(
            {case.op: self.run_flat, "MUTATES": {case.op: in_forward, f"{case.op}_grad": in_backward + cotangents}}
        )
        if not is_baseline:
            vars(module)["DTYPES"] = list(dict.fromkeys(map(dtype_of, case.call.inputs.values())))
        return module

    @contextlib.contextmanager
    def seeding_arguments(self) -> Iterator[None]:
        """A generator among them has the caller's state under seed 0, and follows any other seed."""
        if self.seed > 0:
            for place, generator in enumerate(self.generators, 1):
                reseed(generator, (self.seed * SEED_STEP + place) % 2**32)
        watched = self.generators if self.seed == SEED_THAT_FORBIDS_DRAWS else []
        before = list(map(fingerprint_of, watched))
        yield
        has_keys = self.seed == SEED_THAT_FORBIDS_DRAWS and self.case.call.arguments.keys
        if has_keys or before != list(map(fingerprint_of, watched)):
            raise Failure(Fault.UNSUPPORTED, f"{self.case.op} draws random numbers")

    def watching(self, function: Callable[..., Any]) -> contextlib.AbstractContextManager[Any]:
        """`run_flat` watches just the user's function, so that its own ops count as no work of the search."""
        return NO_CONTEXT if function == self.run_flat else super().watching(function)

    def run_flat(self, /, *inputs: Any, **attrs: Any) -> list[Any]:
        case, call = self.case, self.case.call
        self.undo.close()
        values = {name: array for name, array in zip(call.order or call.inputs, inputs) if array is not None}
        call.require_held_shapes(values)
        has_given_shapes = all(values[name].shape == array.shape for name, array in call.inputs.items())
        with as_own_limit():
            self.interpreter_budget.enter(self.undo, has_given_shapes)
            overwritten = case.changing if case.is_differentiable else ()
            prepared = call.prepare(self.function, {**attrs, **values}, self.undo, overwritten, case.has_gradients)
            if self.seed > 0:
                keys = {place: key_for_seed(key, self.seed) for place, key in call.arguments.keys.items()}
                prepared = with_leaves(prepared, keys, self.undo)
        with (
            self.seeding_arguments() if self.generators or call.arguments.keys else NO_CONTEXT,
            NO_CONTEXT if case.has_gradients else sys.modules["torch"].no_grad(),
            self.watching(self.function),
        ):
            returned = call.run(self.function, prepared)
        with NO_CONTEXT if self.is_baseline else as_malformed(case.op, case.is_trial):
            if case.outputs is None:
                return [leaf for _, leaf in leaves(returned) if leaf is not None]
            results = case.outputs.flat(returned, call.state(self.function, prepared), list(values.values()))
            if case.is_trial and case.needs_own_backward and not self.is_baseline:
                require_own_backward(results)
            if not (self.is_baseline or case.is_varied):
                case.outputs.require_forms(returned)
            return results

    def inputs_for(self, graph: Graph, received: list[Tensor]) -> list[Tensor]:
        """Entries may share an address as given, so they stay apart and packed where those have different values."""
        apart, as_given = [], []
        for value, tensor in zip(graph.inputs, received):
            name = graph.names[value]
            is_placed = tensor.placement is not None and tensor.placement.extent == NOTHING
            apart.append(Tensor(tensor.array, None if is_placed else tensor.placement, self.case.call.inputs.get(name)))
            as_given.append(apart[-1]._replace(placement=self.placements[name]) if is_placed else None)
        if not any(as_given):
            return apart
        is_intact = all(buffer.view.tobytes() == buffer.array.tobytes() for buffer in guarded(as_given) if buffer)
        return [placed if placed and is_intact else packed for placed, packed in zip(as_given, apart)]

    def require_working_device(self) -> None:
        try:
            self.framework.finish()
        except Exception:  # noqa: BLE001
            raise Failure(Fault.BEYOND_OPVET, "an earlier call has left the device unusable") from None

    @contextlib.contextmanager
    def taking_precautions(self) -> Iterator[None]:
        """For variants, which are not the caller's choice."""
        # They overflow on purpose, and the caller may have made warnings into errors.
        with warnings.catch_warnings(), np.errstate(all="ignore"), contextlib.ExitStack() as stack:
            warnings.simplefilter("ignore")
            self.triton_budget.enter(stack)
            if self.checks_ranges:
                from .range_checks import CheckingOnHost  # it imports PyTorch

                stack.enter_context(CheckingOnHost())
            yield

    @contextlib.contextmanager
    def request(self, seconds: float) -> Iterator[None]:
        self.require_working_device()
        try:
            with (
                as_own_limit(),
                keeping_modes(),
                super().request(seconds),
                contextlib.closing(self.undo),
                self.taking_precautions() if self.case.is_varied else NO_CONTEXT,
            ):
                try:
                    with self.watchdog.limiting(seconds) if self.watchdog else NO_CONTEXT:
                        yield
                except TimedOut as late:
                    raise Failure(
                        Fault.TIMEOUT, f"{self.running} timed out after {seconds:.3g} s{frames_text(late)}"
                    ) from None
                self.earlier.require_unchanged()
        except Failure as failure:
            # The case has no result for such an update, as where a flag makes both functions work in place.
            if self.is_baseline and failure.guard == Guard.CHANGED_INPUT:
                raise Failure(Fault.EXCEPTION, "the reference updates an argument that it left as given") from None
            raise
        finally:
            if self.watchdog:  # opvet takes a name that stays for the death of this process
                self.tell_running("")

    def failure_for(self, subject: str, error: BaseException) -> Failure:
        if isinstance(error, (TimedOut, TooCostly, Leaving)):
            raise error
        if self.watchdog and ends_check(error):
            raise Leaving(error)
        return super().failure_for(subject, error)

    def to_host(self, subject: str, name: str, result: Any, declared: TensorType | None, is_last: bool) -> Tensor:
        try:
            tensor = super().to_host(subject, name, result, declared, is_last)
        except Failure as failure:
            # A result without entries is no refusal. Only JAX may still be running the kernel here.
            is_refusal = failure.fault in (Fault.EXCEPTION, Fault.UNSUPPORTED)
            if is_refusal and not self.is_baseline and framework_of(result) != "jax":
                raise Failure(Fault.MALFORMED, f"{name} cannot be read: {failure}") from None
            raise
        if not self.is_baseline:
            self.earlier.add(subject, name, result, tensor.array)
        return tensor
