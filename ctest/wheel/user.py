"""A user in the tree of scripts/test-wheel, who installs $OPVET_REQUIREMENT."""

import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "cli"))  # for the helpers of those tests

REQUIREMENT = os.environ["OPVET_REQUIREMENT"]


def run(*command, status=0, cwd=None, **environment):
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout
