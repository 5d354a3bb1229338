"""Every exported name is documented, and its example runs."""

import doctest
import inspect
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import ironsketch as isk

PUBLIC = {name: getattr(isk, name) for name in isk.__all__ if name != "datasets"}
PUBLIC |= dict(inspect.getmembers(isk.datasets, inspect.isfunction))
ESTIMATORS = [name for name, value in PUBLIC.items() if inspect.isclass(value) and issubclass(value, BaseEstimator)]
ROWS, LABELS = np.arange(40.0).reshape(-1, 1), ["ham"] * 20 + ["spam"] * 20


def run_examples(documented, names):
    examples = doctest.DocTestParser().get_doctest(documented.__doc__, names, documented.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples, clear_globs=False)
    assert attempted, "no example"
    assert not failed
    return examples.globs


@pytest.mark.parametrize("name", PUBLIC)
def test_each_parameter_is_documented_and_the_example_runs(name, tmp_path, monkeypatch):
    value = PUBLIC[name]
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    parameters = [] if is_error else [each for each in inspect.signature(value).parameters if each[0] != "_"]
    assert [each for each in parameters if not re.search(rf"(?m)^ +{each}: \S|`{each}`", value.__doc__)] == []
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("x,label\n" + "0,ham\n1,spam\n" * 100)
    run_examples(value, run_examples(isk, {}))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_fitted_attribute_is_documented(name):
    fitted = PUBLIC[name](random_state=0).fit(ROWS, LABELS)
    attributes = [each for each in dir(fitted) if re.fullmatch(r"[a-z]\w*_", each) and each != "model_"]
    assert attributes
    for attribute in attributes:
        assert re.search(rf"\b{attribute}\b", type(fitted).__doc__), attribute
        assert getattr(type(fitted), attribute, fitted).__doc__, attribute


def with_a_field(base):
    @dataclass(kw_only=True, eq=False, repr=False)
    class Extended(base):
        note: str = ""

    return Extended


def with_a_constructor(base):
    class Extended(base):
        def __init__(self, *, note="", random_state=None):
            super().__init__(random_state=random_state)
            self.note = note

    return Extended


@pytest.mark.parametrize("extend", [with_a_field, with_a_constructor])
@pytest.mark.parametrize("name", [name for name in ESTIMATORS if hasattr(PUBLIC[name], "predict")])
def test_a_subclass_can_add_a_parameter(name, extend, tmp_path):
    model = clone(extend(PUBLIC[name])(note="mine", random_state=0)).fit(ROWS, LABELS)
    assert model.get_params()["note"] == "mine"
    expected = PUBLIC[name](random_state=0).fit(ROWS, LABELS)
    model.save(tmp_path / "model.isk")
    assert np.array_equal(isk.load(tmp_path / "model.isk").decision_function(ROWS), expected.decision_function(ROWS))
    found, wanted = (isk.audit(each, ROWS, LABELS, isk.L2(2)) for each in (model, expected))
    assert found.certified_accuracy == wanted.certified_accuracy


def test_a_subclass_that_is_an_ordinary_dataclass_can_learn_from_a_stream():
    @dataclass
    class Extended(isk.WMSketch):
        note: str = ""

    found, wanted = (kind(random_state=0).partial_fit(ROWS, LABELS) for kind in (Extended, isk.WMSketch))
    assert np.array_equal(found.coef_, wanted.coef_)
