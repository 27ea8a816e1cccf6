"""A stored baseline notices that a ``per_row`` function was edited."""

import sys
from types import ModuleType

import pytest

from pytest_modelgate import register_metric

GATES = "hits: {max_regression: 0}"
TRUTH, ANSWERS = ["Red fox", "blue", "green"], ["red fox", "blue", "grey"]
SOURCE = """
import functools, re
from dataclasses import dataclass
from pytest_modelgate import register_metric

STOP = {"the", "a", "an"}
WORD = re.compile("[a-z]+")
SEEN = {}

@functools.cache
def words(text):
    return [word for word in WORD.findall(late(text)) if word not in STOP]

@dataclass
class Scorer:
    weight: float

    @staticmethod
    def same(one, other):
        return one == other

    def __call__(self, one, other):
        return self.weight * self.same(one, other)

def make(scorer):
    def hit(truth, answer, total=1, *, floor):
        SEEN[answer] = f"{answer!r:>{total}}"
        return max(floor, scorer(words(truth), words(answer))), total
    return hit

per_row = functools.partial(make(Scorer(1.0)), floor=0)
register_metric("hits", lambda hits, rows: hits / rows, per_row=per_row, greater_is_better=True)

def late(text):
    return text.lower()
"""


@pytest.fixture
def register(tmp_path, monkeypatch):
    """Return a function that runs source code as the user's own file."""

    def run(source):
        (path := tmp_path / "scoring.py").write_text(source)
        module = ModuleType("scoring")
        module.__file__ = str(path)
        monkeypatch.setitem(sys.modules, "scoring", module)
        exec(compile(source, path, "exec"), vars(module))

    return run


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("max(floor,", "min(floor,"),
        ("not in STOP", "in STOP"),
        ('"an"', '"fox"'),
        ("[a-z]+", "[a-y]+"),
        ("one == other", "one >= other"),
        ("Scorer(1.0)", "Scorer(2.0)"),
        ("total=1", "total=0.5"),
        ("floor=0", "floor=1"),
        ("text.lower()", "text.casefold()"),
    ],
)
def test_an_edit_is_red_until_the_baseline_is_recorded_again(old, new, register, record, judge):
    register(SOURCE)
    record(GATES, TRUTH, ANSWERS)
    register(SOURCE.replace(old, new))
    (gate,) = judge(GATES, TRUTH, ANSWERS).gates
    assert gate.outcome == "failed"
    assert "per_row of the metric hits has been edited" in gate.message
    assert "--modelgate-accept" in gate.message
    record(GATES, TRUTH, ANSWERS)
    assert judge(GATES, TRUTH, ANSWERS).passed


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import functools", "# Moved down.\n\n\nimport functools"),
        (
            "def words(text):",
            'def words(\n    text: str,  # one row\n) -> list:\n    """Return its words."""',
        ),
        ('"the", "a", "an"', "'an', 'a', 'the'"),
        ("SEEN = {}", "SEEN = {}\nUNUSED = 1"),
        ("hits / rows", "100 * hits / rows"),  # the function of the sums is applied to both models
    ],
)
def test_what_leaves_the_numbers_alone_is_no_edit(old, new, register, record, judge):
    register(SOURCE)
    record(GATES, TRUTH, ANSWERS)
    register(SOURCE.replace(old, new))
    assert "is unchanged" in judge(GATES, TRUTH, ANSWERS).gates[0].message
    assert judge(GATES, TRUTH, TRUTH).passed


@pytest.fixture
def assert_value_counts(register, record, judge):
    """Return a check of source code with "{}" for a value: the same value passes, and another is an edit."""

    def check(source):
        register(source.format(9))
        record(GATES, TRUTH, ANSWERS)
        register(source.format(9))
        assert judge(GATES, TRUTH, ANSWERS).passed
        register(source.format(1))
        assert "has been edited" in judge(GATES, TRUTH, ANSWERS).gates[0].message

    return check


def test_the_digest_is_the_same_on_every_version_of_python(register, record):
    # Python 3.10, 3.11 and 3.13 all gave this one. Baselines store it, so it can never change.
    register(SOURCE)
    assert (
        b'"made_by": {"per_row/hits": "4d4f88d0ac0f04919f3f428e32d00c87"}' in record(GATES, TRUTH, ANSWERS)[1]
    )


def test_a_function_with_no_source_is_told_by_its_bytecode(record, judge):
    def register(source):
        register_metric("hits", lambda hits: hits, per_row=eval(source), greater_is_better=True)

    register("lambda truth, answer: truth == answer")
    record(GATES, TRUTH, ANSWERS)
    assert judge(GATES, TRUTH, ANSWERS).passed
    register("lambda truth, answer: truth != answer")
    assert "has been edited" in judge(GATES, TRUTH, ANSWERS).gates[0].message


@pytest.mark.parametrize(
    "setting",
    [
        "class Setting(typing.NamedTuple): length: int\nsetting = Setting({})",
        "@dataclasses.dataclass(slots=True)\nclass Setting: length: int\nsetting = Setting({})",
        "setting = types.SimpleNamespace(length='{}')",
        "setting = operator.itemgetter(slice({}))",
        "setting = re.compile('a{}').match",
        "class Setting(dict): pass\nsetting = Setting(length={})",
        "setting = [numpy.abs, numpy.square][{} > 5]",
        "setting = datetime.timedelta(days={})",
        "setting = datetime.date(2025, 1, {})",
        "setting = collections.deque([{}])",
    ],
)
def test_a_setting_counts_in_whatever_it_is_kept(setting, assert_value_counts):
    source = "\n".join(
        [
            "import collections, dataclasses, datetime, numpy, operator, re, types, typing, pytest_modelgate",
            setting,
            "def hit(truth, answer): return truth == answer and setting is not None",
            "pytest_modelgate.register_metric('hits', float, per_row=hit, greater_is_better=True)",
        ]
    )
    assert_value_counts(source)


def test_a_helper_that_is_imported_inside_the_function_counts(tmp_path, monkeypatch, record, judge):
    def hit(truth, answer):
        from late_helpers import same

        return same(truth, answer)

    def write_helper(body):
        (tmp_path / "late_helpers.py").write_text(f"def same(one, other): return {body}")
        sys.modules.pop("late_helpers", None)
        monkeypatch.syspath_prepend(tmp_path)

    register_metric("hits", lambda hits: hits, per_row=hit, greater_is_better=True)
    write_helper("one == other")
    record(GATES, TRUTH, ANSWERS)
    write_helper("one == other  # the same")
    assert judge(GATES, TRUTH, ANSWERS).passed
    write_helper("one[0] == other[0]")
    assert "has been edited" in judge(GATES, TRUTH, ANSWERS).gates[0].message


@pytest.mark.parametrize(
    "late",
    [
        "SETTING = {}",
        "SETTING: list = [{}]",
        "SETTING = dict(length={})",
        "class Setting:\n    def __bool__(self): return {} > 0\nSETTING = Setting()",
        "class Setting:\n    @functools.cached_property\n    def on(self): return {}\nSETTING = Setting()",
    ],
    ids=["constant", "list", "dict", "special method", "cached property"],
)
def test_what_is_defined_below_the_registration_counts(late, assert_value_counts):
    source = "\n".join(
        [
            "import functools, pytest_modelgate",
            "def hit(truth, answer): return truth == answer and bool(SETTING)",
            "pytest_modelgate.register_metric('hits', float, per_row=hit, greater_is_better=True)",
            late,
        ]
    )
    assert_value_counts(source)
