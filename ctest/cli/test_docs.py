"""Runs the examples of the README and of docs/, a page at a time, in a scratch folder that looks like a built checkout.

- A fenced block with title="name.ext" after its language is written to that file.
- In a `console` block, bash runs each line that starts with "$ ". It must exit 0, or N where it ends in "# exit N".
  Where the output shown has a line "N passed, N failed, N skipped", the command must print that line.
  It must also print each FAIL line that is shown, followed by the indented lines shown below it.
- A `json` block with "cases" and no title must be a valid spec, and such a `python` block must compile.
- `<!-- needs: torch mpirun -->` skips the page where one of those modules or programs is absent.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, PACKAGES, SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)(?: title=\"([^\"]+)\")?\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
COUNTS = re.compile(r"^\d+ passed, \d+ failed, \d+ skipped$", re.MULTILINE)
FAILURE = re.compile(r"^FAIL .*\n(?: .*\n)*", re.MULTILINE)
AS_IF_INSTALLED = {"PYTHONPATH": str(PACKAGES), "PYTEST_PLUGINS": "opvet.pytest_plugin"}


def skip_unless_present(text):
    for name in re.findall(r"\w+", " ".join(re.findall(r"<!-- needs: (.*?) -->", text))):
        if not importlib.util.find_spec(name) and not shutil.which(name):
            pytest.skip(f"this page needs {name}" + (", of CUDA" if name == "nvcc" else ""))


def bash(opvet, command, status=0, **environment):
    path = os.pathsep.join([str(BUILD / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=opvet.folder,
        env={**opvet.environment, "PATH": path, "OPVET_PREFIX": str(BUILD), **AS_IF_INSTALLED, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=600,
        check=False,
    )
    assert done.returncode == status, f"$ {command}\n{done.stdout}"
    return done.stdout


def run_examples(text, opvet):
    for indent, language, title, indented in FENCE.findall(text):
        body = re.sub(f"^{indent}", "", indented, flags=re.MULTILINE)
        if title:
            opvet.write(title, body)
        elif language == "python":
            compile(body, "untitled.py", "exec")
        elif language == "json" and '"cases"' in body:
            opvet("list", opvet.write("untitled.json", body), status=0)
        for command, shown in COMMAND.findall(body) if language == "console" else []:
            status = re.search(r"# exit (\d+)$", command)
            printed = bash(opvet, command, int(status[1]) if status else 0)
            assert set(COUNTS.findall(shown)) <= set(COUNTS.findall(printed)), f"$ {command}\n{printed}"
            for failure in FAILURE.findall(shown):
                assert failure in printed, f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(opvet, page):
    text = page.read_text()
    skip_unless_present(text)
    for name, folder in {"specs": "specs", "data": "data", "examples": "docs/examples"}.items():
        if (SOURCE / folder).is_dir():
            shutil.copytree(SOURCE / folder, opvet.folder / name)
    (opvet.folder / "build").symlink_to(BUILD)
    run_examples(text, opvet)


@pytest.mark.parametrize(
    "lines",
    [
        "$ true\n$ false",
        "$ true  # exit 1",
        "$ true && \\\n  false",
        "$ opvet ops\n1 passed, 0 failed, 0 skipped",
        "$ echo 'FAIL a: 2 entries differ'\nFAIL a: 3 entries differ",
        "$ printf 'FAIL a\\n  worst [1]\\n'\nFAIL a\n  worst [2]",
    ],
)
def test_a_wrong_example_is_caught(opvet, lines):
    with pytest.raises(AssertionError):
        run_examples(f"```console\n{lines}\n```\n", opvet)


# Runs each job of an array in turn, and any other job once.
SBATCH = """
sbatch() {
  [[ $* =~ --array=1-([0-9]+) ]] || { bash -c "${!#}"; return; }
  for id in $(seq "${BASH_REMATCH[1]}"); do
    SLURM_ARRAY_TASK_ID=$id SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_COUNT=${BASH_REMATCH[1]} bash -c "${!#}"
  done
}
"""


@pytest.mark.parametrize("mark", ["GITHUB_STEP_SUMMARY", "parallel: 4", "sbatch", "mpirun"])
def test_the_ci_recipes_run(opvet, mark):
    (recipe,) = [body for *_, body in FENCE.findall((SOURCE / "docs/reports.md").read_text()) if mark in body]
    opvet("init", "exp", "specs", status=0)
    (opvet.folder / "specs/exp_kernels.py").rename(opvet.folder / "kernels.py")
    steps = re.findall(r"(?:run|script): (opvet .*)", recipe)
    if mark == "parallel: 4":
        steps[:1] = [f"CI_NODE_INDEX={index} CI_NODE_TOTAL=4 {steps[0]}" for index in range(1, 5)]
    if mark == "mpirun":
        skip_unless_present("<!-- needs: mpirun -->")
        recipe = recipe.replace("mpirun", "mpirun --allow-run-as-root --oversubscribe")
    bash(opvet, "\n".join(["set -e", SBATCH, *(steps or [recipe])]), GITHUB_STEP_SUMMARY="summary.md")
    assert "2 passed, 0 failed, 0 skipped" in (opvet.folder / "report.html").read_text()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_command_and_option_is_documented(opvet):
    manual = (SOURCE / "docs/commands.md").read_text()
    listed = opvet("--help", status=0).stdout.lower().partition("subcommands:")[2]
    commands = re.findall(r"^  (\w+)  ", listed, re.MULTILINE)
    assert "run" in commands
    for command in commands:
        assert f"`opvet {command}" in manual
        shown = opvet(command, "--help", status=0).stdout
        assert re.search(f"^Examples:\n  .*opvet {command}", shown, re.MULTILINE)
        for option in re.findall(r"^ {2,8}(?:-\w, *)?(--[\w-]+)", shown, re.MULTILINE):
            assert re.search(f"`{option}[ `]", manual), option
