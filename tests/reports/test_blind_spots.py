"""Weak gates, dips within noise, close calls and the audit, in each kind of report."""

import re

import pytest

from pytest_modelgate._reports.github import annotation_lines
from tests.reports.page import texts
from tests.reports.records import AUDIT, check, dip, gate, report, weak


def test_dips_within_noise_are_counted_and_the_run_reads_as_green(shown):
    run = report(check("spam", *[gate()] * 4, *[dip()] * 4))
    text = shown(run)
    assert "All 8 gates passed, 4 of them within noise" in text
    assert not re.search("(?i)warn|close call", text.partition("Models")[0])
    assert run.ruling == "Passed"


def test_a_gate_that_only_warns_is_still_listed(shown):
    text = shown(report(check("spam", dip(), gate("warned", "recall 0.7 is low", value=0.7, unsure=True))))
    assert "1 of 2 gates passed, within noise" in text
    assert re.search("(?si)warn.*recall 0.7 is low", text)


def test_a_models_weak_gates_share_one_line_with_the_remedy(shown):
    slices = [weak(loss, slice={"shop": shop}, by=["shop"], line=5) for shop, loss in enumerate([0.4, 0.6])]
    run = report(check("spam", weak(0.3, title="f1"), *slices), check("ham", gate()))
    text = " ".join(shown(run).replace("*", "").split())
    gates = "f1 could be up to 0.3 worse; recall in shop=1 could be up to 0.6 worse, the weakest of 2 slices"
    assert re.search(f"spam:? {gates}.? Test on more rows, or set a firm limit", text)
    assert text.count("firm limit") == 1
    assert run.ruling == "Passed, with notes"


def test_a_red_run_leads_with_its_failures_and_not_with_weak_gates(shown):
    assert "firm limit" not in shown(report(check("spam", weak(0.3), gate("failed"))))


@pytest.mark.parametrize(("value", "is_close"), [(0.81, True), (0.95, False)])
def test_a_wide_interval_makes_no_close_call(value, is_close, shown):
    text = shown(report(check("spam", gate(value=value, low=0.3, high=1.0, unsure=True), gate())))
    assert ("1 close call" in text) == is_close


def test_checks_that_were_audited_together_show_the_audit_once_with_its_misses_first(shown):
    text = shown(report(check("spam", gate(), audit=AUDIT), check("spam", gate(), audit=AUDIT)))
    assert "the gates miss 1 of 2 kinds of fault" in text
    assert text.count("A constant model fails") == 1
    assert re.search("(?s)missed.*shop=3.*not audited.*read once.*caught.*A constant model", text)


def test_the_top_of_the_page_names_the_share_of_failing_rows_that_passes(visit):
    message = (
        "A model that fails on 20% of the rows is caught. One that fails on 10% of the rows passes. Add rows."
    )
    audit = [{"fault": "rows", "caught": True, "has_miss": True, "message": message}]
    page = visit(report(check("spam", gate(), audit=audit)))
    assert page.locator(".group:not(#models) >> text=10% of the rows passes").is_visible()


def test_two_audits_of_one_model_each_name_their_test(shown):
    not_audited = [{"fault": "all", "caught": None, "has_miss": False, "message": "It was not audited."}]
    labels = check("spam", gate(), audit=AUDIT, test="test_spam.py::test_labels")
    size = check("spam", gate(), audit=not_audited, test="test_spam.py::test_size")
    text = shown(report(labels, size)).replace("\\", "")
    assert "spam in test_labels" in text
    assert "spam in test_size" in text


def test_github_annotates_weak_gates_and_misses_but_no_dip(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    run = report(check("spam", dip(), weak(0.3), weak(0.4, title="f1", line=5), audit=AUDIT))
    weak_line, miss = annotation_lines(run)
    assert weak_line.startswith(
        "::warning file=modelgate.yaml,line=4,title=modelgate%3A spam has weak gates::"
    )
    assert miss.endswith("miss a fault::A model that fails on shop=3 passes. Add a gate by shop.")


def test_a_run_that_a_constant_model_fails_says_so(shown):
    audit = [{"fault": "constant", "caught": False, "has_miss": True, "message": "A constant model passes."}]
    run = report(check("spam", gate(), audit=audit), problems=["Tighten the gates of spam."])
    assert "The gates pass a model that ignores its input" in shown(run)


@pytest.mark.parametrize("width", [390, 760, 1280])
def test_the_first_screen_of_a_green_run_says_what_could_still_be_wrong(width, visit):
    page = visit(report(check("spam", weak(0.3), dip(line=5), audit=AUDIT)), width=width)
    for words in ("recall could be up to 0.3 worse", "fails on shop=3 passes"):
        box = page.locator(f".group:not(#models) >> text={words}").bounding_box()
        assert box["y"] + box["height"] < 800
    assert texts(page, "#models .tag") == ["weak", "within noise", "within noise"]
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_many_warnings_do_not_crowd_out_the_annotation_that_explains_a_red_run(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    audit = [{"fault": "constant", "caught": False, "has_miss": True, "message": "A constant model passes."}]
    run = report(check("spam", *(gate("warned") for _ in range(300)), audit=audit))
    assert annotation_lines(run)[0].endswith("A constant model passes.")
