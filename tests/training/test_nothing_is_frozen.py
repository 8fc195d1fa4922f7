"""Whatever a user's Python does, a compiled fit trains as the eager one does."""

import abc
import dataclasses
import enum
import functools
import itertools
import random
import sys
import types
import typing

import numpy as np
import pytest
from numpy import random as dice

import tinygrad_course as tg
from tests.training.helpers import BACKENDS, FASTEST, assert_same_weights, data, network
from tinygrad_course.keras.callbacks import LambdaCallback
from tinygrad_course.keras.layers import Dropout, Lambda, Layer

SCALE = 1.0
settings = types.ModuleType("settings")


class Counting(Layer):
    """Two traces in a row are alike: it changes only in the middle of an epoch."""

    calls = 0

    def call(self, x):
        self.calls += 1
        return x * (1.0 if self.calls < 12 else 0.5)


class Scaled(Layer):
    scale = 1.0

    def call(self, x):
        return x * self.scale


class Averaging(Layer):
    def build(self, shape):
        self.average = self.add_weight(shape[-1:], "zeros", trainable=False)

    def call(self, x, training=False):
        if training:
            self.average.assign(0.9 * self.average + 0.1 * x.mean(0))
        return x - self.average


def counted_in_a_list():
    calls = []
    return Lambda(lambda x: calls.append(1) or x * (1.0 if len(calls) < 12 else 0.5)), None


def counted_by_an_iterator():
    calls = itertools.count()
    return Lambda(lambda x: x * (1.0 if next(calls) < 12 else 0.5)), None


def own_generator():
    rng = np.random.default_rng(0)
    return Lambda(lambda x: x * (0.5 if rng.uniform() < 0.2 else 1.0)), None


def attribute():
    layer = Scaled()
    return layer, lambda n: setattr(layer, "scale", 1 / (n + 1))


def class_attribute():
    Scaled.scale = 1.0
    return Scaled(), lambda n: setattr(Scaled, "scale", 1 / (n + 1))


def global_name():
    globals()["SCALE"] = 1.0
    return Lambda(lambda x: x * SCALE), lambda n: globals().update(SCALE=1 / (n + 1))


def module_attribute():
    settings.scale = 1.0
    return Lambda(lambda x: x * settings.scale), lambda n: setattr(settings, "scale", 1 / (n + 1))


def array_changed_in_place():
    mask = np.ones(5, np.float32)
    return Lambda(lambda x: x * mask), lambda n: mask.put(n % 5, 0.5)


def dropout_rate():
    layer = Dropout(0.1)
    return layer, lambda n: setattr(layer, "rate", (n % 5) / 10)


def frozen_layer():
    layer = tg.Dense(4)
    return layer, lambda n: setattr(layer, "trainable", n % 2 == 0)


def frozen_variable():
    layer = tg.Dense(4)
    return layer, lambda n: setattr(layer.kernel, "trainable", n % 2 == 0)


def replaced_weights():
    layer = tg.Dense(4)
    return layer, lambda n: layer.bias.assign(np.full(4, n / 10))


def from_an_initializer():
    draw = tg.keras.initializers.RandomNormal()
    return Lambda(lambda x: x + draw(x.shape)), None


def from_another_model():
    teacher, row = network("auto"), np.ones((1, 3))
    teacher.predict(row)
    return Lambda(lambda x: x + teacher.predict(row)), lambda n: teacher.weights[-1].assign([n / 9])


def hidden_in(hide):
    """A case in which `hide(scale)` gives a layer that multiplies by scale[0], in some odd way."""

    def case():
        scale = [1.0]
        return hide(scale), lambda n: scale.__setitem__(0, 1 / (n + 1))

    return case


def method_of(base, make):
    def hide(scale):
        class Holder(base):
            def get(self):
                return scale[0]

        holder = make(Holder)
        return Lambda(lambda x: x * holder.get())

    return hide


def a_constructor(scale):
    class Helper:
        def __init__(self):
            self.factor = scale[0]

    return Lambda(lambda x: x * Helper().factor)


def a_dataclass(scale):
    holder = dataclasses.make_dataclass("Holder", ["scale"])(scale)
    return Lambda(lambda x: x * holder.scale[0])


def a_vectorized_function(scale):
    function = np.vectorize(lambda one: one * scale[0])
    return Lambda(lambda x: x * function(np.ones(5)))


def a_module(scale):
    settings.scales = scale
    return Lambda(lambda x, module=settings: x * module.scales[0])


def a_computed_name(scale):
    class ByName(Layer):
        def first(self):
            return scale[0]

        def call(self, x):
            return x * getattr(self, "FIRST".lower())()

    return ByName()


class Pair(typing.NamedTuple):
    left: float = 0.0


HIDING_PLACES = {
    "partial": lambda scale: Lambda(functools.partial(lambda x, s: x * s[0], s=scale)),
    "arguments": lambda scale: Lambda(lambda x, s: x * s[0], arguments={"s": scale}),
    "dict": method_of(dict, lambda cls: cls()),
    "tuple": method_of(Pair, lambda cls: cls()),
    "float": method_of(float, lambda cls: cls()),
    "enum": method_of(enum.Enum, lambda cls: cls("Kind", "A B").A),
    "constructor": a_constructor,
    "dataclass": a_dataclass,
    "vectorize": a_vectorized_function,
    "module": a_module,
    "getattr": a_computed_name,
}


class Busy(Layer, abc.ABC):
    """Its call is pure, though its other method is not, and `dice` is also a global here."""

    def build(self, shape):
        self.generator = tg.Dense(5, activity_regularizer="l2")
        self.dice = self.add_weight((5,))
        self.made = np.array(["2024-01-01"], "datetime64[D]")

    @functools.cached_property
    def half(self):
        return 0.5

    def call(self, x):
        self.add_loss((x * x).mean())
        return self.generator(x) * self.half + self.dice

    def report(self):
        print(random.random())


MUST_BE_EAGER = {
    "predict": from_another_model,
    "initializer": from_an_initializer,
    "renamed": lambda: (Lambda(lambda x: x * (0.5 if dice.rand() < 0.2 else 1.0)), None),
    "counter": lambda: (Counting(), None),
    "list": counted_in_a_list,
    "iterator": counted_by_an_iterator,
    "generator": own_generator,
    "np.random": lambda: (Lambda(lambda x: x + np.random.normal(size=x.shape) / 9), None),
    "random": lambda: (Lambda(lambda x: x * (0.5 if random.random() < 0.2 else 1.0)), None),
    "if": lambda: (Lambda(lambda x: x if x.mean() > 0 else -x), None),
    "numpy()": lambda: (Lambda(lambda x: x - np.median(x.numpy())), None),
    "mask": lambda: (Lambda(lambda x: x - x[x > 0].sum() / 99), None),
}
CAN_BE_COMPILED = {
    "function": lambda: (Lambda(lambda x: np.exp(-x * x) + tg.sin(x)), None),
    "state": lambda: (Averaging(), None),
    "busy": lambda: (Busy(), None),
    **{f"in {name}": hidden_in(hide) for name, hide in HIDING_PLACES.items()},
    **{
        case.__name__: case
        for case in (
            attribute,
            class_attribute,
            global_name,
            module_attribute,
            array_changed_in_place,
            dropout_rate,
            frozen_layer,
            frozen_variable,
            replaced_weights,
        )
    },
}


def train(case, backend, hook):
    np.random.seed(0)
    random.seed(0)
    tg.set_seed(0)
    layer, change = case()
    model = network(backend, [layer])
    callbacks = [LambdaCallback(**{hook: lambda n, logs: change(n)})] if change else []
    X, y = data()
    history = model.fit(X, y, 8, epochs=4, callbacks=callbacks, validation_split=0.1, verbose=0)
    return model, history, model.predict(X)


@pytest.mark.parametrize("hook", ["on_epoch_begin", "on_train_batch_end"])
@pytest.mark.parametrize("backend", ["numpy", "auto"])
@pytest.mark.parametrize("name", [*MUST_BE_EAGER, *CAN_BE_COMPILED])
def test_it_trains_as_eager_does(name, backend, hook):
    case = {**MUST_BE_EAGER, **CAN_BE_COMPILED}[name]
    eager, expected, expected_prediction = train(case, "eager", hook)
    model, history, prediction = train(case, backend, hook)
    assert_same_weights(model, eager)
    np.testing.assert_allclose(prediction, expected_prediction, atol=1e-5)
    np.testing.assert_allclose(history.history["val_loss"], expected.history["val_loss"], 1e-4)
    compiled = FASTEST if backend == "auto" else backend
    assert history.params["backend"] == ("eager" if name in MUST_BE_EAGER else compiled)


@pytest.mark.parametrize("name", MUST_BE_EAGER)
def test_insisting_on_machine_code_says_why_not_and_changes_nothing(name):
    model = network("native", [MUST_BE_EAGER[name]()[0]])
    before = model.get_weights()
    for _ in range(2):
        with pytest.raises(ValueError, match="cannot run as machine code: it "):
            model.fit(*data(), verbose=0)
    assert all(map(np.array_equal, before, model.get_weights()))


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_settings_changed_between_fits_are_used(backend):
    models = []
    for each in (backend, "eager"):
        penalty = tg.keras.regularizers.L2(0.01)
        model = network(each, [tg.Dense(4, kernel_regularizer=penalty)])
        model.fit(*data(), verbose=0)
        penalty.l2, model.optimizer.beta_1, model.optimizer.learning_rate = 0.5, 0.3, 0.05
        model.layers[0].activation = tg.keras.activations.relu
        model.fit(*data(), verbose=0)
        models.append(model)
    assert_same_weights(*models)


def test_a_loss_can_read_the_history_and_a_schedule_s_list_can_be_changed():
    def trained(backend):
        def loss(y, a):
            return (y - a) ** 2 / (1 + len(model.history.epoch if model.history else []))

        schedule = tg.keras.optimizers.schedules.PiecewiseConstantDecay([0], [0.1, 0.1])
        model = network(backend, optimizer=tg.keras.optimizers.SGD(schedule), loss=loss)
        model.fit(*data(), epochs=3, verbose=0)
        model.compile(model.optimizer, "mse", run_eagerly=backend == "eager")
        change = LambdaCallback(on_epoch_end=lambda *_: schedule.values.__setitem__(1, 0.01))
        model.fit(*data(), epochs=3, verbose=0, callbacks=[change])
        return model

    assert_same_weights(trained("auto"), trained("eager"))


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize(
    "masked",
    [
        lambda x: tg.where(x >= 0, x, tg.sqrt(-x)),
        lambda x: tg.where(x[:, :1] > 0, tg.log(x[:, :1]) @ x[:1], x),
    ],
)
def test_a_nan_in_a_branch_that_is_not_taken_does_no_harm(masked, backend):
    models = [network(each, [Lambda(masked)]) for each in (backend, "eager")]
    for model in models:
        model.fit(*data(), batch_size=8, epochs=2, shuffle=False, verbose=0)
    assert_same_weights(*models)


def test_without_llvmlite_auto_means_numpy(monkeypatch):
    from tinygrad_course.compiler.stepper import has_llvm

    monkeypatch.setitem(sys.modules, "llvmlite", None)
    has_llvm.cache_clear()
    try:
        assert network("auto").fit(*data(), verbose=0).params["backend"] == "numpy"
        with pytest.raises(ValueError, match="pip install -U llvmlite"):
            network("native").fit(*data(), verbose=0)
    finally:
        has_llvm.cache_clear()
