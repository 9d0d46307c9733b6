"""The build's check of which folder may include which, on trees with one planted file."""

import subprocess

import pytest
from conftest import SOURCE

HEADERS = ["src/base/error.hpp", "src/oracle/oracle.hpp", "src/check/gradient/cost.hpp", "ops/support/matrix.hpp"]


def complaints(opvet, source, line):
    for header in HEADERS:
        opvet.write(header, "")
    opvet.write(source, line + "\n")
    command = ["cmake", f"-DROOT={opvet.folder}", "-P", SOURCE / "scripts/cmake/Layers.cmake"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == bool(done.stderr)
    return " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("src/check/hessian/new.cpp", '#include "base/error.hpp"'),
        ("src/check/hessian/new.cpp", '#include "check/gradient/cost.hpp"'),
        ("ops/catalogue/new/op.cpp", '#include "support/matrix.hpp"'),
        ("src/tensor/new.cpp", "#include <vector>"),
    ],
)
def test_a_folder_may_include_what_lies_below_it(opvet, source, line):
    assert complaints(opvet, source, line) == ""


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("src/tensor/new.cpp", '#include "oracle/oracle.hpp"', "src/tensor may not use src/oracle"),
        ("src/tensor/new.hpp", "#include <oracle/oracle.hpp>", "src/tensor may not use src/oracle"),
        ("src/tensor/new.cpp", '#include "../oracle/oracle.hpp"', "src/tensor may not use src/oracle"),
        ("src/check/output/new.cpp", '#include "check/gradient/cost.hpp"', "may not use src/check/gradient"),
        ("ops/catalogue/new/kernel.cpp", '#include "support/matrix.hpp"', "ops/backend may not use ops/support"),
        ("src/elsewhere/new.cpp", "", "declare the folder src/elsewhere"),
    ],
)
def test_any_other_include_stops_the_build(opvet, source, line, message):
    assert message in complaints(opvet, source, line)
