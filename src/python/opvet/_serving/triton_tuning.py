"""Lets the variants of a check reuse the configs that Triton has tuned, since nearly each would be a new key."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

from .patches import replace_attribute


def errors_of_unfit_config() -> tuple[type[Exception], ...]:
    """Those for which Triton's own benchmark passes a config over. They come before the launch."""
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime import errors

    return errors.OutOfResources, CompileTimeAssertionFailure, getattr(errors, "PTXASError", errors.OutOfResources)


class Ranking:
    """Stands in for the benchmark of one autotuner. Its pruning, its hooks and its resets stay Triton's own."""

    def __init__(self, tuner: Any) -> None:
        self.tuner = tuner
        self.cache = dict(tuner.cache)  # with the keys of the variants
        # By their text, since pruning may make configs anew. The latest launch was that of the given arguments.
        latest = [tuner.best_config] if hasattr(tuner, "best_config") else []
        self.tuned = [str(config) for config in (*latest, *reversed(tuner.cache.values()))]
        self.unfit: set[str] = set()  # for the launch that runs

    def timing_of(self, *_: Any, config: Any, **__: Any) -> list[float]:
        """Of equal timings, Triton takes the first."""
        if str(config) in self.unfit:
            return [math.inf]
        return [self.tuned.index(str(config)) if str(config) in self.tuned else len(self.tuned)]

    def enter(self, stack: contextlib.ExitStack) -> None:
        """A wrapper may read `best_config` after its launch, so this lasts beyond that."""
        own = vars(self.tuner)
        stack.callback(own.update, dict(own))
        stack.callback(own.clear)
        own.update(cache=self.cache, cache_results=False, _bench=self.timing_of)

    def launch(self, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self.unfit.clear()
        while True:
            known = set(self.cache)
            try:
                return run(self.tuner, *args, **kwargs)
            except errors_of_unfit_config():
                chosen = {str(self.cache.pop(key)) for key in self.cache.keys() - known}
                if chosen <= self.unfit:
                    raise
                self.unfit |= chosen


class ReusedConfigs:
    """Of one check."""

    def __init__(self) -> None:
        self.rankings: dict[int, Ranking] = {}  # by the identity of their autotuners

    def enter(self, stack: contextlib.ExitStack) -> None:
        import triton
        from triton.runtime.autotuner import Autotuner

        run, entered = Autotuner.run, stack.enter_context(contextlib.ExitStack())

        def run_reusing(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            if id(tuner) not in self.rankings:
                self.rankings[id(tuner)] = Ranking(tuner)
            ranking = self.rankings[id(tuner)]
            if tuner.cache is not ranking.cache:
                ranking.enter(entered)
            return ranking.launch(run, args, kwargs)

        replace_attribute(stack, Autotuner, "run", run_reusing)
        # A listener would take the ranks for timings.
        knobs = getattr(getattr(triton, "knobs", None), "autotuning", None)
        if getattr(knobs, "listener", None):
            replace_attribute(stack, knobs, "listener", None)
