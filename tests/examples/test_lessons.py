"""Each example runs, shows what its lesson claims, and leaves a picture."""

import importlib.util
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
TESTED_ELSEWHERE = {"sweep_dask", "move_to_keras"}  # with the wrappers and with saving


@pytest.fixture
def run(request, tmp_path, monkeypatch):
    """Runs the example that the test is named after, and gives its variables."""
    name = request.node.name.removeprefix("test_")
    monkeypatch.chdir(tmp_path)

    def run(needs=("matplotlib",)):
        for package in needs:
            pytest.importorskip(package)
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        (picture,) = tmp_path.iterdir()
        assert picture.name in (f"{name}.png", f"{name}.svg")
        assert picture.stat().st_size > 5000
        return SimpleNamespace(**variables)

    return run


def test_every_example_has_a_test_and_is_in_the_index():
    index = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    for script in EXAMPLES.glob("*.py"):
        assert f"test_{script.stem}" in globals() or script.stem in TESTED_ELSEWHERE
        assert f"({script.name})" in index


def test_digits(run, capsys):
    lesson = run(needs=["pygraphviz"])
    assert 0.88 < lesson.accuracy < 0.95
    assert not set(lesson.train) & set(lesson.test)
    backend = "native" if importlib.util.find_spec("llvmlite") else "numpy"
    assert lesson.history.params["backend"] == backend
    assert f"{lesson.accuracy:.1%}" in capsys.readouterr().out
    assert "∂J/∂" in Path("digits.svg").read_text(encoding="utf-8")


def test_neuron(run):
    lesson = run()
    assert lesson.accuracy > 0.9
    assert np.all(np.diff(lesson.costs) < 0)
    np.testing.assert_allclose(lesson.by_hand, lesson.derived, rtol=1e-6)


def test_dense_layer(run):
    gaps = run().gaps
    assert len(gaps) == 3
    assert max(gaps.values()) < 1e-5


def test_logic_gates(run):
    outputs = run(needs=["pygraphviz"]).outputs
    tables = [[0, 0, 0, 1], [0, 1, 1, 1], [1, 1, 0, 0], [1, 0, 0, 1], [1, 0, 0, 1]]
    np.testing.assert_allclose(list(outputs.values()), tables, atol=0.05)


def test_coffee(run):
    assert run().accuracy > 0.96


def test_demand(run):
    lesson = run()
    assert lesson.accuracy > 0.96
    assert set(lesson.meanings) == set(lesson.reasons)


def test_round_off(run):
    lesson = run()
    assert lesson.losses["from probabilities"][-1] == np.inf
    assert lesson.losses["from logits"][-1] == lesson.built_in == 25
    assert lesson.deltas["from logits"][-1] == 1
    assert 16 < lesson.breaks_at < 18


def test_adam(run):
    costs = run().costs
    assert 100 * costs["Adam"][-1] < costs["gradient descent"][-1] < costs["gradient descent"][0]


def test_regularization(run):
    lesson = run()
    train, cv = lesson.train_errors, lesson.cv_errors
    assert cv[0] > train[0] + 0.1  # high variance
    assert train[-1] > 0.25  # high bias
    assert cv[lesson.best] < min(cv[0], cv[-1]) - 0.02


def test_initialization(run):
    lesson = run()
    assert lesson.spread["zeros"] < 1e-3 < 1 < lesson.spread["random_uniform"]
    assert lesson.accuracy["zeros"] < 0.5 < 0.9 < lesson.accuracy["random_uniform"]


def test_vanishing_deltas(run):
    lesson = run()
    sigmoid, relu = (sizes[0] / sizes[-1] for sizes in lesson.sizes.values())
    assert sigmoid < 1e-4 < 0.1 < relu
    assert lesson.accuracy["sigmoid"] < 0.2 < 0.85 < lesson.accuracy["relu"]


def test_six_steps(run):
    lesson = run(needs=["matplotlib", "scipy"])
    assert lesson.difference < 1e-9
    assert lesson.accuracy > 0.94


def test_faces(run):
    assert run(needs=["matplotlib", "skimage"]).accuracy > 0.9


def test_driving(run):
    lesson = run()
    assert np.abs(lesson.band_before - 0.5).max() < 0.1  # grey
    assert (lesson.band_after > 0.3).sum() <= 5  # sharp
    steered = lesson.DIRECTIONS[lesson.band_after.argmax()]
    assert steered == pytest.approx(lesson.driver(*lesson.view), abs=0.011)
    assert len(lesson.drive_before) < 100
    assert len(lesson.drive_after) == len(lesson.new_road)
    assert np.abs(lesson.drive_after).max() < 0.7


def test_recommender_tape(run):
    lesson = run()
    assert lesson.error < 0.5 * lesson.baseline


def test_recommender_towers(run):
    lesson = run()
    assert lesson.error < 0.4 * lesson.baseline
    assert lesson.same_genre > 0.85
