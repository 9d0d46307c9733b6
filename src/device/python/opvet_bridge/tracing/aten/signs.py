"""The rule of the angle of a real number."""

import math

from ...building.formulas import is_nan
from ...building.values import Value
from ..rules import Call, rule


@rule("angle")
def angle(call: Call, x: Value) -> Value:
    return is_nan(x).where(call.selected(math.nan), x.compare("less", 0).where(call.selected(math.pi), 0))
