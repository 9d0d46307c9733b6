"""The sizes at which a KernelBench problem is judged: odd ones, aligned ones, and as much of its own as is affordable."""

import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from opvet_bridge.cost import Meter, TooCostly
from opvet_bridge.tracing.cost import PRODUCTS_PER_ENTRY, CountingMode, meter_torch_call
from opvet_bridge.tracing.trace import plain_kernels
from opvet_bridge.tracing.tracer import tensors_in

from .._report import Error
from .._values.trees import Place, leaves, replaced
from .problem import BATCH, GROUPS, MOST_FIXED_SIZE, SPATIAL, Problem, Sizes, blaming, built, sizes_text
from .problem_instance import Instance

Lengths = dict[Place, int]  # each number among the sizes, by its name and its place in a tuple

# Of building and calling the model once, in entries. The oracle takes some tenths of a second for so many.
MOST_COST = 400_000
# Of one call at aligned sizes, and at the problem's own. These run less often. The second takes some seconds, and
# admits a layer of 8192 by 8192 on a small batch.
MOST_ALIGNED_COST = 4_000_000
MOST_OWN_COST = 16_000_000
# A parameter is only read, so that this many of its entries cost as much as one entry of a result.
PARAMETERS_PER_ENTRY = 8
# A transposed convolution can take minutes in tiles. These keep it below the sizes at which those start.
MOST_TRANSPOSED_PRODUCTS = 125_000_000
MOST_TRANSPOSED_ENTRIES = 1_000_000
# Triton's interpreter takes some milliseconds for a program, and many kernels have one for each row.
MOST_INTERPRETED_ROWS = 512
# The usual lengths of tiles. A kernel often has a path of its own for sizes that its tile divides.
TILES = (32, 64, 128, 256)
# Every size is aligned to this tile in some case, even where they cannot all be so at once.
COVERED_TILE = 128
# A multiple that has several tiles, and that no larger tile divides.
ODD_MULTIPLE = 3


def cost_of(problem: Problem, sizes: Sizes) -> int:
    meter = Meter(limit=100 * MOST_COST)

    def run() -> None:
        instance = Instance(problem, sizes)
        instance.results(instance.inputs)

    with contextlib.suppress(TooCostly):
        meter_torch_call(run, meter)
    return meter.spent


def odd_sizes(problem: Problem) -> tuple[Sizes, Sizes]:
    """The least sizes that the problem takes, and the largest that are cheap."""
    refusal = None
    best: list[tuple[int, Sizes]] = []
    for way in problem.ways_to_shrink():
        taken: list[tuple[int, Sizes]] = []
        for sizes in way:
            try:
                with blaming(f"{problem.path}, at {sizes_text(sizes) or 'its own sizes'},"):
                    cost = cost_of(problem, sizes)
            except Error as error:
                refusal = refusal or error
                continue
            if cost <= MOST_COST or not taken:
                taken.append((cost, sizes))
            if cost > MOST_COST:
                break
        if taken and (not best or taken[0][0] < best[0][0]):
            best = taken
        if best and best[0][0] <= MOST_COST:
            break
    if not best:
        assert refusal
        raise Error(f"{refusal}\nIt took no smaller sizes; --full-size keeps its own.") from refusal.__cause__
    return best[0][1], best[-1][1]


class ForwardCounting(CountingMode):
    """For a case without gradients and of any size: a view is free, and the products of a convolution count."""

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if op.is_view:
            return op(*arguments, **(options or {}))
        result = super().__torch_dispatch__(op, types, arguments, options)
        if op is torch.ops.aten.convolution.default:
            x, weight, _, _, _, _, is_transposed, *_ = arguments
            products = (x if is_transposed else result).numel() * weight[0].numel()
            entries = max(x.numel(), result.numel())
            if is_transposed and (products > MOST_TRANSPOSED_PRODUCTS or entries > MOST_TRANSPOSED_ENTRIES):
                raise TooCostly
            self.meter.add(products // PRODUCTS_PER_ENTRY)
        return result


class AllocationLimit(CountingMode):
    """Stops a problem before it makes a tensor that is too large for any case."""

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        def without_values(place: Place, leaf: Any) -> Any:
            return leaf.to("meta") if torch.is_tensor(leaf) else "meta" if place[-1] == "device" else leaf

        planned = None
        with contextlib.suppress(Exception):  # its shape may depend on values
            shadows, keywords = replaced((arguments, options or {}), without_values)
            planned = op(*shadows, **keywords)
        if any(one.numel() > PARAMETERS_PER_ENTRY * self.meter.limit for one in tensors_in(planned)):
            raise TooCostly
        return op(*arguments, **(options or {}))


@dataclass(frozen=True)
class FixedSizes:
    """Of a case whose variants differ in their values alone."""

    sizes: Sizes
    is_cheap: bool


def rank_of(place: Place) -> int:
    """Widths come first, since a kernel is most often written for them, and the batch comes last."""
    name = place[0]
    return 3 if BATCH.search(name) else 2 if SPATIAL.search(name) else 1 if GROUPS.search(name) else 0


class SizeSearch:
    """Raises the least sizes towards others, for as long as the problem takes them and they are affordable."""

    def __init__(self, problem: Problem, least: Sizes, most_entries: int) -> None:
        """`most_entries` is that of a case's inputs, or 0 for any number."""
        self.problem, self.most_entries = problem, most_entries or math.inf
        self.own_sizes = {name: problem.own[name] for name in problem.size_names()}
        # Of two lengths of one rank, the later is as a rule that of the inner axis.
        last_first = list(leaves(self.own_sizes))[::-1]
        self.own: Lengths = dict(sorted(last_first, key=lambda item: rank_of(item[0])))
        self.least: Lengths = dict(leaves({**self.own_sizes, **least}))
        self.is_interpreted = os.environ.get("TRITON_INTERPRET") == "1"
        self.costs: dict[str, float] = {}

    def sizes_of(self, lengths: Lengths) -> Sizes:
        sizes = replaced(self.own_sizes, lambda place, _: lengths[place])
        return {name: size for name, size in sizes.items() if size != self.own_sizes[name]}

    def measure(self, sizes: Sizes, meter: Meter) -> None:
        names = self.problem.names(sizes)
        model, args = built(names["Model"], names), names["get_inputs"]()
        inputs = [one for _, one in leaves(args) if torch.is_tensor(one)]
        meter.add(sum(one.numel() for one in model.parameters()) // PARAMETERS_PER_ENTRY)
        meter.add(entries := sum(one.numel() for one in inputs))
        rows = max((math.prod(one.shape[:-1]) for one in inputs), default=0)
        if entries > self.most_entries or (self.is_interpreted and rows > MOST_INTERPRETED_ROWS):
            raise TooCostly
        with torch.no_grad(), plain_kernels(is_on_cpu=False), ForwardCounting(meter):
            model(*args)

    def measured_cost(self, sizes: Sizes) -> float:
        """Infinite where the problem refuses them. Tensors without values come first, so that nothing huge is made."""
        for device in ("meta", "cpu"):
            meter = Meter(limit=MOST_OWN_COST)
            try:
                with torch.device(device), AllocationLimit(meter) if device == "cpu" else contextlib.nullcontext():
                    self.measure(sizes, meter)
            except TooCostly:
                break
            except Exception:  # noqa: BLE001, S112
                continue  # it may need the values
            return meter.spent
        return math.inf

    def cost(self, lengths: Lengths) -> float:
        sizes = self.sizes_of(lengths)
        if (text := sizes_text(sizes)) not in self.costs:
            self.costs[text] = self.measured_cost(sizes)
        return self.costs[text]

    def steps(self, place: Place, target: Lengths) -> Iterator[Lengths]:
        """A length alone, or with those that it may be tied to."""
        yield {place: target[place]}
        yield {other: target[place] for other in self.own if self.own[other] == self.own[place]}
        yield {other: length for other, length in target.items() if rank_of(other) <= max(rank_of(place), 1)}

    def raised(self, start: Lengths, target: Lengths, places: list[Place], budget: int) -> Lengths:
        lengths = start
        for place in places:
            if lengths[place] != target[place]:
                trials = ({**lengths, **step} for step in self.steps(place, target))
                lengths = next((trial for trial in trials if self.cost(trial) <= budget), lengths)
        return lengths

    def nearest(self, target: Lengths, budget: int) -> Lengths:
        """With as many of the target's lengths as fit together."""
        for rank in (3, 2, 1):
            lengths = {**self.least, **{place: one for place, one in target.items() if rank_of(place) <= rank}}
            if self.cost(lengths) <= budget:
                return self.raised(lengths, target, list(target), budget)
        return self.raised(self.least, target, list(target), budget)

    def covering(self, target: Lengths, budget: int) -> list[Lengths]:
        """Each length of the target is in one of these, unless it is too costly even alone."""
        found = [self.nearest(target, budget)]
        for place in target:
            if any(lengths[place] == target[place] for lengths in found):
                continue
            start = self.raised(self.least, target, [place], budget)
            if start[place] == target[place]:
                unmet = [other for other in target if all(one[other] != target[other] for one in found)]
                found.append(self.raised(start, target, [*unmet, *target], budget))
        return found

    def aligned(self, tile: int, budget: int) -> list[Lengths]:
        """No length exceeds the problem's own, which a candidate may take for a limit."""
        free = {place: own for place, own in self.own.items() if own > MOST_FIXED_SIZE and not GROUPS.search(place[0])}
        target = {place: min(tile, 1 << own.bit_length() - 1) for place, own in free.items()}
        found = self.covering(target, budget) if tile == COVERED_TILE else [self.nearest(target, budget)]
        # Equal lengths would hide a kernel that mixes them up.
        alternate = list(free)[TILES.index(tile) % 2 :: 2]
        longer = {place: ODD_MULTIPLE * tile for place in alternate if ODD_MULTIPLE * tile <= free[place]}
        return [self.raised(lengths, longer, list(longer), min(budget, MOST_COST)) for lengths in found]

    def fixed_sizes(self) -> dict[str, FixedSizes]:
        """By the name of the case. No sizes come twice."""
        limit = MOST_COST if self.is_interpreted else MOST_OWN_COST
        families = {"own": self.covering(self.own, limit)}
        for tile in TILES:
            families[f"aligned{tile}"] = self.aligned(tile, min(limit, MOST_ALIGNED_COST))
        cases: dict[str, FixedSizes] = {}
        for family, members in families.items():
            for number, lengths in enumerate(members):
                fixed = FixedSizes(self.sizes_of(lengths), self.cost(lengths) <= MOST_COST)
                if fixed not in cases.values() and (lengths != self.least or lengths == self.own):
                    cases[f"{family}.{number + 1}" if len(members) > 1 else family] = fixed
        return cases or {"least": FixedSizes(self.sizes_of(self.least), is_cheap=False)}
