import csv
import io
import json
import re
import shutil
import sqlite3
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from kit import call, good_cases, graph, opcliff, planted, run, step, tensor

MARKUP = (
    """</script><img src=x onerror="alert('a')"> """
    "[l](http://a.invalid) *b* _c_ `d` | &amp; ]]> {{data}} é"
)
FORMULA = '=HYPERLINK("x"),+1'
STDERR = f"{FORMULA}\n{MARKUP}\x1b[0m\x00<!--"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with a finding, in whose ids and stderr there is markup."""
    folder = tmp_path_factory.mktemp("report")
    x = tensor(8200, 8, init="uniform", low=1, high=2)
    fused = graph(
        "fused",
        {"x": x},
        step("p", "mul.Tensor", "$x", "$x"),
        step("s", "sum.dim_IntList", "$p", [-1]),
    )
    crashing = call(MARKUP, "linear", tensor(1, 2), tensor(2, 2))
    tests = [fused, crashing, call(FORMULA, "abs", tensor(2)), *good_cases(4)]
    run(folder, tests, f"{planted('five')},torch_cpu_fp32", "--repeats", 3, "--store", "store")
    opcliff(
        folder,
        "explain",
        "suite.json",
        "--case",
        "fused",
        "--backend",
        planted("five"),
        "--store",
        "store",
    )
    with sqlite3.connect(folder / "store") as database:
        ((row, text),) = database.execute("SELECT rowid, json FROM results WHERE verdict = 'crash'")
        text = json.dumps(json.loads(text) | {"stderr": STDERR})
        database.execute("UPDATE results SET json = ? WHERE rowid = ?", (text, row))
    return folder


def render(folder, format, *flags, store="store"):
    done = opcliff(folder, "report", store, "--format", format, "--output", "out", *flags)
    assert done.returncode == 0, done.stderr
    return (folder / "out").read_bytes().decode()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser, tmp_path):
    """Fails the test if the page logs anything, opens a dialog, or asks for anything but itself."""
    page = browser.new_context(
        offline=True, permissions=["clipboard-read", "clipboard-write"]
    ).new_page()
    path, trouble = tmp_path / "page.html", []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_html(html):
        path.write_text(html)
        page.goto(path.as_uri())
        return page

    yield open_html
    assert trouble == []


def test_a_finding_opens_with_its_table_pictures_and_script(folder, open_page):
    page = open_page(render(folder, "html"))
    finding = page.locator("main > section").first.locator(".finding")
    finding.locator("summary").click()
    expect(finding.locator("svg")).to_be_hidden()
    finding.locator("summary").click()
    expect(finding.locator("svg")).to_have_attribute(
        "aria-label", "elements of x against last axis of x"
    )
    assert finding.locator("svg .works").count() > 2 < finding.locator("svg .fails").count()
    expect(finding.locator(".strip").first).to_be_visible()
    expect(finding.locator("tr", has_text="Sibling").first).to_be_visible()
    finding.get_by_text("Copy repro.py").click()
    (script,) = folder.glob("findings/*/repro.py")
    assert page.evaluate("navigator.clipboard.readText()") == script.read_text()


def test_the_matrix_filters_and_markup_stays_text(folder, open_page):
    page = open_page(render(folder, "html"))
    rows = page.locator("#cases tbody tr")
    expect(rows).to_have_count(14)
    page.fill("#search", "LINEAR")
    expect(page.locator("#matrix tbody tr")).to_have_count(1)
    page.locator("#matrix").get_by_text("1 crash").click()
    assert rows.locator("td").first.text_content() == MARKUP and rows.count() == 1
    rows.locator("summary").click()
    expect(rows.locator("pre")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    page.get_by_text("Show all").click()
    expect(rows).to_have_count(14)
    expect(page.locator("#latency svg")).to_have_count(2)


def test_a_graph_fails_only_in_the_rows_of_the_operators_at_fault(folder, open_page):
    with sqlite3.connect(folder / "store") as database:
        (text,) = database.execute("SELECT json FROM results WHERE verdict = 'crash'").fetchone()
    crash = json.loads(text) | {"ops": ["aten::abs.default", "aten::neg.default"]}
    named = {"case": "b", "verdict": "error", "message": "no kernel for aten.neg.default"}
    (folder / "graphs").write_text("\n".join(map(json.dumps, [crash, crash | named])))
    rows = open_page(render(folder, "html", store="graphs")).locator("#matrix tbody tr")
    expect(rows).to_have_text([re.compile("no operator.*1 crash"), re.compile("neg.*1 error")])


def test_the_page_shows_a_rate_and_an_inconclusive_case(folder, open_page):
    with sqlite3.connect(folder / "store") as database:
        (text,) = database.execute("SELECT json FROM results WHERE verdict = 'crash'").fetchone()
    changes = [{"case": "a", "verdict": "inconclusive"}, {"case": "b", "rate": [2, 9]}]
    (folder / "lines").write_text("\n".join(json.dumps(json.loads(text) | c) for c in changes))
    page = open_page(render(folder, "html", store="lines"))
    expect(page.locator("#cases .chip")).to_have_text(["crash", "2 of 9 runs", "inconclusive"])


def test_the_page_follows_the_system_theme_until_it_is_switched(folder, open_page):
    def lightness():
        return int(
            page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    page = open_page(render(folder, "html"))
    assert lightness() > 200
    page.emulate_media(color_scheme="dark")
    assert lightness() < 50
    page.click("#theme")
    assert lightness() > 200


def test_markup_stays_text_in_markdown(folder):
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(render(folder, "markdown"))
    )
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text"} and "html_block" not in [
        t.type for t in tokens
    ]
    assert MARKUP in [child.content for child in inline]


def test_no_csv_cell_is_a_formula(folder):
    rows = list(csv.DictReader(io.StringIO(render(folder, "csv"), newline="")))
    (crash,) = [row for row in rows if row["verdict"] == "crash"]
    assert (crash["case"], crash["stderr"]) == (MARKUP, "'" + STDERR.replace("\0", " "))
    assert len(rows) == 14 and "'" + FORMULA in [row["case"] for row in rows]
    wide = list(csv.reader(io.StringIO(render(folder, "csv", "--table", "support"))))
    assert ["fused", "aten::mul.Tensor aten::sum.dim_IntList", "wrong", "pass"] in wide


def test_junit_is_well_formed_and_counts_its_failures(folder):
    root = ElementTree.fromstring(render(folder, "junit"))
    failed = [case for case in root.iter("testcase") if case.find("failure") is not None]
    assert [case.get("name") for case in failed] == ["fused", MARKUP]
    assert (root.get("tests"), root.get("failures")) == ("14", "2")
    assert MARKUP in failed[1].find("system-err").text


def test_opdiffs_lines_are_read_and_none_is_called_a_pass(tmp_path, open_page):
    def item(id, status, error, err=None):
        diff = (
            None
            if error is None
            else [{"ok": True, "mse": error, "max_abs": error, "mean_abs": error}]
        )
        return {
            "type": "item",
            "id": id,
            "cases": [{"op": "aten::add"}],
            "baseline": {"backend": "torch_cpu_fp32", "status": "OK", "err": None, "ms": 1.0},
            "backends": [
                {
                    "backend": "b",
                    "res": [{"status": status, "err": err, "ms": 3.0}],
                    "diff_all": diff,
                }
            ],
        }

    lines = [
        {"type": "meta", "meta": {"env": {"torch": "2.10", "executorch": None}}},
        item("far", "INFER_FAIL", None),
        item("far", "OK", 0.78),
        item("NaN", "OK", float("inf")),
        item("dead", "TIMED_ERROR", None, "CRASH: exitcode=-11"),
    ]
    (tmp_path / "old.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines) + '{"ty')
    rows = csv.DictReader(io.StringIO(render(tmp_path, "csv", store="old.jsonl")))
    assert [
        (r["case"], r["verdict"], r["max_abs"], r["signal"]) for r in rows if r["backend"] == "b"
    ] == [
        ("NaN", "unjudged", "inf", ""),
        ("dead", "crash", "", "SIGSEGV"),
        ("far", "unjudged", "0.78", ""),
    ]
    page = open_page(render(tmp_path, "html", store="old.jsonl"))
    expect(page.locator("#latency")).to_contain_text("3×")  # noqa: RUF001
    expect(page.locator(".note").first).to_contain_text("cut short")


def test_the_store_is_never_overwritten(folder):
    done = opcliff(folder, "report", "store", "--output", "store")
    assert done.returncode == 2 and "would overwrite" in done.stderr
