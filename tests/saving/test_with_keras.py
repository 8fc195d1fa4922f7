"""Real Keras 3 loads our files and we load its: the same predictions, and the same next steps."""

import re
import runpy
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

from tests.saving import zoo
from tests.saving.helpers import ours, trained
from tests.saving.test_round_trip import FORMULAS
from tests.saving.zoo import X
from tinygrad_course import keras
from tinygrad_course.keras.component import Component

# Keras's own deprecation warnings are not ours to mend, but one about a file is.
pytestmark = [
    pytest.mark.peers,
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
]


@pytest.fixture(scope="module")
def real():
    return pytest.importorskip("keras")


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=2e-5)


def assert_alike_now_and_after_training(first, second, name):
    for _ in range(2):
        assert_close(zoo.predict(first, name), zoo.predict(second, name))
        zoo.train(first, name)
        zoo.train(second, name)


@pytest.mark.parametrize("file", ["model.keras", "model.h5"])
@pytest.mark.parametrize("name", zoo.MODELS)
def test_keras_resumes_our_run(name, file, real, tmp_path):
    model = trained(name)
    model.save(tmp_path / file)
    theirs = real.models.load_model(tmp_path / file)
    if file.endswith(".h5"):  # from which Keras gets the optimizer, but not its state
        model.compile(type(model.optimizer).from_config(model.optimizer.get_config()), model.loss)
    assert_alike_now_and_after_training(theirs, model, name)


@pytest.mark.parametrize("file", ["model.keras", "model.h5"])
@pytest.mark.parametrize("name", zoo.MODELS)
def test_we_resume_its_run(name, file, real, tmp_path):
    theirs = zoo.MODELS[name](real, zoo.keras_3_functions(real))
    zoo.train(theirs, name)
    theirs.save(tmp_path / file)
    assert_alike_now_and_after_training(keras.models.load_model(tmp_path / file), theirs, name)


@pytest.mark.parametrize("name", ["stack", "towers", "deep"])
def test_weights_files_go_both_ways(name, real, tmp_path):
    path = tmp_path / "model.weights.h5"
    model, theirs = trained(name), zoo.MODELS[name](real, zoo.keras_3_functions(real))
    zoo.train(theirs, name)
    model.save_weights(path)
    theirs.load_weights(path)
    assert_alike_now_and_after_training(theirs, model, name)
    theirs.save_weights(path)
    model = ours(name)
    model.load_weights(path)
    assert_alike_now_and_after_training(model, theirs, name)


@pytest.mark.parametrize("name", FORMULAS)
def test_functions_go_there_and_back(name, real, tmp_path):
    x = keras.Input((3,))
    model = keras.Model(x, FORMULAS[name](x))
    model.save(tmp_path / "ours.keras")
    theirs = real.models.load_model(tmp_path / "ours.keras")
    assert_close(theirs(X).numpy(), model(X).numpy())
    theirs.save(tmp_path / "theirs.keras")
    assert_close(keras.models.load_model(tmp_path / "theirs.keras")(X).numpy(), model(X).numpy())


MODULES = ["layers", "losses", "metrics", "initializers", "regularizers", "optimizers"]
REQUIRED = {
    "ExponentialDecay": (0.1, 2, 0.5),
    "InverseTimeDecay": (0.1, 2, 0.5),
    "PiecewiseConstantDecay": ([1], [0.1, 0.01]),
    "Activation": ("softsign",),
    "Dense": (3,),
    "Dot": (1,),
    "Dropout": (0.0,),
    "Embedding": (9, 2),
    "Reshape": ((3, 1),),
}
MERGES = ("Add", "Average", "Concatenate", "Dot", "Maximum", "Minimum", "Multiply", "Subtract")
ABSTRACT = ("Layer", "Loss", "Metric", "Optimizer", "Initializer", "Regularizer", "Mean")
ABSTRACT += ("LearningRateSchedule", "InputLayer", "Lambda", "Operation", "AnyAccuracy")
ABSTRACT += ("LossFunctionWrapper", "MeanMetricWrapper", "Component")


def model_with(library, module, name):
    thing = getattr(attrgetter(module)(library), name)(*REQUIRED.get(name, ()))
    h = x = library.Input((3,))
    if name == "Normalization":
        thing.adapt(X)
    if module == "layers":
        h = thing([x, x * x] if name in MERGES else x)
    setting = {"initializers": "kernel_initializer", "regularizers": "kernel_regularizer"}
    dense = library.layers.Dense(2, **({setting[module]: thing} if module in setting else {}))
    model = library.Model(x, dense(h))
    optimizer = library.optimizers.SGD(thing if module == "optimizers.schedules" else 0.1)
    loss, metrics = thing if module == "losses" else "mse", [thing] * (module == "metrics")
    model.compile(thing if module == "optimizers" else optimizer, loss, metrics=metrics)
    return model


@pytest.mark.parametrize("module", [*MODULES, "optimizers.schedules"])
def test_every_class_goes_both_ways(module, real, tmp_path):
    x = np.arange(6, dtype="float32").reshape(2, 3)
    for name, kind in vars(attrgetter(module)(keras)).items():
        is_class = isinstance(kind, type) and issubclass(kind, Component) and kind.__name__ == name
        if not is_class or name in ABSTRACT or name.startswith("_"):
            continue
        for writer, reader in (keras, real), (real, keras):
            model = model_with(writer, module, name)
            if writer is real:
                model.optimizer.build(model.trainable_variables)
            model.save(tmp_path / "model.keras")
            loaded = reader.models.load_model(tmp_path / "model.keras")
            assert_close(loaded(x).numpy(), model(x).numpy())


def random_graph(library, seed):
    """Layers of one shape, so that only their order in the file tells their weights apart."""
    rng = np.random.default_rng(seed)
    pool = [library.layers.Dense(3, activation="tanh") for _ in range(4)]
    pool.append(library.Sequential([library.layers.Dense(3), library.layers.Dropout(0.5)]))
    tensors = [library.Input((3,))]
    for _ in range(10):
        a, b = (tensors[i] for i in rng.integers(len(tensors), size=2))
        tensors.append(pool[rng.integers(5)](a) if rng.random() < 0.7 else a * 0.5 - b)
    return library.Model(tensors[0], library.layers.Add()(tensors[-4:]))


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_goes_both_ways(seed, real, tmp_path):
    for writer, reader in (keras, real), (real, keras):
        model = random_graph(writer, seed)
        model.save(tmp_path / "model.keras")
        loaded = reader.models.load_model(tmp_path / "model.keras")
        assert_close(loaded(X).numpy(), model(X).numpy())


def network_class(library):
    class Network(library.Model):
        def __init__(self, width, **kwargs):
            super().__init__(**kwargs)
            self.hidden = [library.layers.Dense(width, activation="tanh") for _ in range(2)]
            self.answer = library.layers.Dense(1)
            self.top = library.layers.Dense(3)

        def call(self, x):
            return self.answer(self.hidden[1](self.hidden[0](self.top(x))))

        def get_config(self):
            return {"width": self.hidden[0].units}

    return Network


def test_a_subclass_goes_both_ways(real, tmp_path):
    for writer, reader in (keras, real), (real, keras):
        model = network_class(writer)(3)
        wanted = model(X).numpy()
        model.save(tmp_path / "model.keras")
        custom = {"Network": network_class(reader)}
        loaded = reader.models.load_model(tmp_path / "model.keras", custom)
        assert_close(loaded(X).numpy(), wanted)


def test_the_example_moves_a_run_to_keras_and_back(real, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "move_to_keras.py"))
    lines = re.findall(r"after (\d+) steps: ([\d.]+)%", capsys.readouterr().out)
    steps, accuracy = np.array(lines, float).T
    assert steps.tolist() == [250, 250, 875, 875]
    np.testing.assert_allclose(accuracy[[0, 2]], accuracy[[1, 3]], atol=0.11)
    assert accuracy[2] > max(accuracy[1], 88)
