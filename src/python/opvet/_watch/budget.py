"""Which calls are judged, where not all can be."""

import random
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

MOST_OUTLINES = 20_000
# The rest of the time is kept for ops and shapes that come later, as those of the backward do.
SHARE_OF_TIME_FOR_REPEATS = 0.5


class Latest(OrderedDict[Hashable, Any]):
    """It forgets what was put longest ago."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self.most = most

    def put(self, key: Hashable, value: Any) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self.most:
            self.popitem(last=False)


class Budget:
    def __init__(self, seconds: float | None, share: float) -> None:
        self.seconds, self.share = seconds or float("inf"), share
        self.spent = 0.0
        self.seen = Latest(MOST_OUTLINES)
        self.draws = random.Random(0)  # every n-th call could be the same layer in each step

    @property
    def is_spent(self) -> bool:
        return self.spent >= self.seconds

    def is_new(self, outline: Hashable) -> bool:
        is_new = outline not in self.seen
        self.seen.put(outline, None)
        return is_new

    def allows(self, is_new: bool) -> bool:
        if is_new:
            return not self.is_spent
        return self.draws.random() < self.share and self.spent < SHARE_OF_TIME_FOR_REPEATS * self.seconds
