"""scripts/test-gpu, with a stand-in for the program."""

import os
import subprocess

from conftest import SOURCE


def test_it_goes_on_after_a_failure_and_writes_one_summary(opvet):
    opvet.write("build/bin/opvet", '#!/bin/sh\necho "$1 | done"\ntest "$1" = explore\n').chmod(0o755)
    environment = {**os.environ, "OPVET_BUILD": str(opvet.folder / "build")}
    done = subprocess.run([SOURCE / "scripts/test-gpu", "specs", "explore"], env=environment, check=False)
    rows = [line.split(" | ") for line in (opvet.folder / "build/gpu/summary.md").read_text().splitlines()[-2:]]
    assert done.returncode == 1
    assert [(row[1], row[3]) for row in rows] == [("FAILED (1)", "run ; done |"), ("passed", "explore ; done |")]
