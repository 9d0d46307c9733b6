"""The HTML report, in a real browser."""

import io
import json
import shutil

import numpy as np
import pytest
from checking import python
from chromium import Chromium
from PIL import Image

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

HOSTILE = "</script><img src=x onerror=alert(1)><!-- {{data}} &lt; \x1b\u202e"
RATIOS = [500 if column >= 6 else 0.05 for _ in range(4) for column in range(8)]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    started = Chromium(CHROMIUM, tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.fixture
def browser(chromium):
    """No page may raise, open a dialog, or fetch anything beyond itself."""
    yield chromium
    assert chromium.seen("Runtime.exceptionThrown", "Page.javascriptDialogOpening", "Log.entryAdded") == []
    assert len(chromium.seen("Network.requestWillBeSent")) == 1


def result(case, status="passed", op="exp", dtype="float32", device="mine", **check):
    if status == "failed":
        worst = {"index": [1, 7], "actual": 1.5, "expected": 1.25, "allowed": 5e-4}
        evidence = {"map": {"rows": 4, "columns": 8, "ratios": RATIOS}, "histogram": [0, 0, 24, 0, 0, 0, 8, 0]}
        check = {"message": "8 of 32 entries differ", "shape": [4, 8], "ratio": 500, "worst": worst} | evidence | check
    checks = [{"check": "output", "tensor": "out", "status": status, **check}]
    return {"suite": "s", "case": case, "op": op, "dtype": dtype, "device": device, "status": status, "checks": checks}


def page(opvet, *results, options=(), **keys):
    opvet.write("r.json", json.dumps({"version": 1, "results": results, **keys}))
    assert opvet("report", "r.json", "--html", "r.html", *options).returncode in (0, 1)
    return opvet.folder / "r.html"


@pytest.fixture
def mixed(opvet):
    return page(
        opvet,
        result("roomy", ratio=0.01),
        result("tight", ratio=0.75),
        result("absent", "skipped", dtype="float16", message="no such kernel"),
        result("tail", "failed", op="softmax") | {"rerun": "opvet run s.json --filter 's/tail'"},
        result("tail", op="softmax", device="cpu", ratio=0.5),
    )


def test_failures_come_first_with_their_evidence(browser, mixed):
    browser.open(mixed)
    assert browser.texts(".case .name") == ["s/tail", "s/absent", "s/tight", "s/tail", "s/roomy"]
    assert browser.texts("summary .margin")[:2] == ["500× the allowed error", "25% margin left"]
    assert browser.texts(".check pre") == ["8 of 32 entries differ"]
    assert browser.texts(".worst td") == ["[1, 7]", "1.5", "1.25", "±5e-4"]
    assert browser.texts(".histogram td") == ["0", "0", "24", "0", "0", "0", "8", "0"]
    assert browser.texts(".command code") == ["opvet run s.json --filter s/tail"]
    assert browser.texts("#matrix tbody tr") == ["softmax✗ 1✓ 1", "exp– 1✓ 2"]


def test_the_heat_map_shows_a_bad_tail_without_colour(browser, mixed):
    browser.open(mixed)
    box = browser.value("document.querySelector('canvas').getBoundingClientRect().toJSON()")
    grey = Image.open(io.BytesIO(browser.screenshot())).convert("L")
    pixels = np.asarray(grey.crop((box["left"] + 1, box["top"] + 1, box["right"] - 1, box["bottom"] - 1)), float)
    cells = [np.array_split(row, 8, axis=1) for row in np.array_split(pixels, 4)]
    struck = [bool(np.ptp(cell[4:-4, 4:-4]) > 50) for row in cells for cell in row]
    assert struck == [ratio > 1 for ratio in RATIOS]


def test_the_keyboard_reaches_everything(browser, mixed):
    browser.open(mixed)
    browser.press("Tab", "ArrowDown", "Enter")
    assert browser.texts(".case .name") == ["s/tight", "s/roomy"]
    browser.press("Enter")
    assert browser.texts(".case[open] .name") == ["s/tight"]
    browser.press("/", *"room")
    assert browser.texts(".case .name") == ["s/roomy"]

    browser.open(mixed)
    for _ in range(15):
        browser.press("Tab")
        if browser.value("document.activeElement.tagName") == "CANVAS":
            break
    assert browser.texts(".readout") == ["row 0, column 6: up to 500× the allowed error"]
    browser.press("ArrowDown", "ArrowLeft")
    assert browser.texts(".readout") == ["row 1, column 5: up to 0.05× the allowed error"]


def test_hostile_text_stays_text(browser, opvet):
    failure = result(HOSTILE, "failed", HOSTILE, HOSTILE, HOSTILE, message=HOSTILE, node=HOSTILE, tensor=HOSTILE)
    devices = [{"name": HOSTILE, "description": HOSTILE}]
    browser.open(page(opvet, failure | {"repro": HOSTILE}, devices=devices, notes=[HOSTILE], versions={HOSTILE: "1"}))
    shown = HOSTILE.replace("\x1b\u202e", "\\x1b\\u202e")
    assert browser.texts(".name") == [f"s/{shown}"]
    assert browser.texts("#matrix th[scope]") == [shown] * 3
    assert browser.texts("pre") == [shown] * 2
    assert browser.texts("img") == []


def test_new_failures_stand_before_known_ones(browser, opvet):
    opvet.write("known.json", json.dumps({"version": 1, "results": [result(id, "failed") for id in ("old", "gone")]}))
    browser.open(page(opvet, result("old", "failed"), result("fresh", "failed"), options=["--known", "known.json"]))
    assert browser.texts(".case .name") == ["s/fresh", "s/old"]
    assert browser.texts(".banner") == ["Failures: 1 new, 1 known, 0 fixed, 1 vanished.Vanisheds/gone on mine"]


def limit(case, kind, **keys):
    return result(case, "failed") | {"status": "skipped", "kind": kind, **keys}


def test_limits_have_a_list_of_their_own_in_the_order_of_their_kinds(browser, opvet):
    advised = limit("nan", "nonfinite", contract='{"finite": true}', advice='contract={"finite": True}')
    results = [
        advised,
        limit("again", "overwrites", duplicate_of="view", status="passed"),
        limit("view", "refused", needs=["x is a view"]),
    ]
    results += [result("right"), result("tail", "failed") | {"kind": "wrong"}]
    browser.open(page(opvet, *results, never_reached=["N over 260"], not_traced=["aten.erf"]))
    differ = "on mine: output out: 8 of 32 entries differ"
    assert browser.texts("#findings li") == [f"wrong s/tail {differ}"]
    assert browser.texts("#limits li") == [
        f"refused s/view {differ}; only when x is a view",
        f"nonfinite s/nan {differ}",
    ]
    assert browser.texts("#never-reached li, #not-traced li") == ["N over 260", "aten.erf"]
    assert browser.texts(".title .badge") == ["✗ 1 failed", "△ 3 limits", "✓ 1 passed"]
    assert browser.texts(".case .name") == ["s/tail", "s/view", "s/nan", "s/again", "s/right"]
    browser.press("/", *"nonfinite")
    browser.value("document.querySelector('.case summary').focus()")
    browser.press("Enter")
    browser.value("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")  # for its toggle event
    assert browser.texts("dd code") == ['contract={"finite": True}']


TESTS = """
import numpy as np, opvet, pytest

def check(kernel, reference=np.negative):
    opvet.check(kernel, reference, (np.ones(3, np.float32),), cases=0)

def test_right(): check(lambda x: -x)
def test_wrong(): check(lambda x: x)
def test_no_verdict(): check(lambda x: -x, "negate")

@pytest.mark.xfail
def test_known(): check(lambda x: x)
"""


def test_the_page_of_pytest_names_its_tests(browser, tmp_path):
    (tmp_path / "test_a.py").write_text(TESTS)
    python(tmp_path, "-m", "pytest", "-p", "opvet.pytest_plugin", "--opvet-html=all.html")
    browser.open(tmp_path / "all.html")
    assert browser.texts(".title .badge") == ["✗ 1 failed", "! 1 error", "x 1 xfail", "✓ 1 passed"]
    rows = ["no_verdict✗ 1", "wrong✗ 1", "knownx 1", "right✓ 1"]
    assert browser.texts("#matrix tbody tr") == [f"test_a.py::test_{row}" for row in rows]
    error, wrong = browser.texts("#findings li")
    assert error.startswith("error test_a.py::test_no_verdict/no verdict on kernel: the catalogue has no op 'negate'")
    assert " test_a.py::test_wrong/kernel on kernel: output out" in wrong
    browser.press("Tab", "Enter")
    assert browser.texts(".case .name") == ["test_a.py::test_no_verdict/no verdict"]


def test_without_scripts_the_text_remains(browser, mixed):
    browser.open(mixed, scripts=False)
    assert "FAIL s/tail on mine: output out: 8 of 32 entries differ" in browser.value("document.body.innerText")


def test_ten_thousand_cases_make_a_small_page(browser, opvet):
    results = [result(f"c{i}", "failed" if i % 10 == 0 else "passed", f"op{i % 57}") for i in range(10_000)]
    browser.open(page(opvet, *results))
    assert browser.texts("#shown") == ["10,000 of 10,000"]
    assert browser.value("document.querySelectorAll('*').length") < 3000
    browser.press("/", *"c9999")
    assert browser.texts(".case .name") == ["s/c9999"]


def test_a_watch_has_a_bar_for_each_call_in_order(browser, opvet):
    calls = [result("call 1, a", ratio=0.01), result("call 2, b", "failed"), result("call 3, c", ratio=1)]
    browser.open(page(opvet, *({**call, "place": place} for place, call in enumerate(calls, 1)), command="watch"))
    heights = browser.value("[...document.querySelectorAll('#calls span')].map((bar) => parseFloat(bar.style.height))")
    assert list(map(round, heights)) == [17, 95, 50]
    browser.value("document.querySelector('#calls .bad').click()")
    assert browser.texts(".case .name") == ["s/call 2, b"]
