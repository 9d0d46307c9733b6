"""What the tests of Python kernels and of frameworks share."""

import importlib.util
import textwrap

import pytest

# --jobs 1 keeps to one worker, since each costs an import.
RUN = ("run", "suite.json", "--jobs", 1)


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"{package} is not installed")


def by_case(report):
    return {result["case"]: result for result in report["results"]}


def judge(opvet, source, cases, *options, status=None):
    """The results of a kernel file, by case."""
    opvet.write("kernels.py", "import numpy as np\n" + textwrap.dedent(source))
    opvet.spec(*cases)
    return by_case(opvet.report(*RUN, "--device", "kernels.py", *options, status=status))


def checks_of(result, status):
    return [check for check in result["checks"] if check["status"] == status]


def messages(result):
    return "\n".join(item.get("message", "") for item in [result, *result["checks"]])


def statuses(results):
    return {name: result["status"] for name, result in results.items()}
