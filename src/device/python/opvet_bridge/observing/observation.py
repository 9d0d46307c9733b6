"""As Observation in device/device.hpp."""

from dataclasses import dataclass, field


@dataclass
class Observation:
    """Its dicts keep the order in which the run has met things, which no name of a file or a function changes."""

    work: int = 0
    paths: dict[str, None] = field(default_factory=dict)
    compilations: dict[str, None] = field(default_factory=dict)
    goals: dict[str, bool] = field(default_factory=dict)  # whether each was reached
    numbers: dict[tuple[float, ...], bool] = field(default_factory=dict)  # whether they are compared with something

    def add_goal(self, text: str, is_reached: bool) -> None:
        self.goals[text] = is_reached or self.goals.get(text, False)

    def add_numbers(self, values: tuple[float, ...], are_compared: bool) -> None:
        if values:
            self.numbers[values] = are_compared or self.numbers.get(values, False)
