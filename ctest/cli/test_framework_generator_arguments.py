"""A generator that the caller passes, and that the kernel uses otherwise than the reference."""

import numpy as np
import pytest
from checking import failure_of, passes

torch = pytest.importorskip("torch")

GENERATORS = {
    "torch": (torch.Generator, lambda generator: torch.rand(4, 16, generator=generator), torch.ones),
    "numpy": (np.random.default_rng, lambda generator: generator.random((4, 16), "f4"), np.ones),
}


@pytest.mark.parametrize("framework", GENERATORS)
def test_it_is_reseeded_for_the_distribution_and_then_put_back(framework):
    make, draw, ones = GENERATORS[framework]

    def reference(x, generator):
        return x * (draw(generator) >= 0.25)

    generator = make(7) if framework == "numpy" else make().manual_seed(7)
    arguments = ones((4, 16)), generator
    passes(lambda x, generator: x * (draw(generator) < 0.75), reference, arguments)
    failure_of(lambda x, generator: x * (draw(generator) < 0.7), reference, arguments)
    assert (draw(generator) == draw(make(7) if framework == "numpy" else make().manual_seed(7))).all()
