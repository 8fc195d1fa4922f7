"""Every message on docs/messages.md, made to appear. A message is named by its words there."""

import re
from pathlib import Path

import numpy as np
import pytest

import tinygrad_course as tg
from tests.checks.models import (
    BCE,
    BINARY,
    CCE,
    CLASSES,
    ONE_HOT,
    PRICES,
    SPARSE,
    X,
    fit,
    network,
    table,
    with_entry,
)
from tinygrad_course.keras import callbacks, layers, losses, metrics, optimizers

PAGE = Path(__file__).parents[2] / "docs" / "messages.md"
STRAY = tg.Variable(2.0, dtype="float32")


def printing():
    model = network(last=[layers.Lambda(lambda a: print(end="") or a)])
    model.compile("sgd", "mse", jit_compile=True)
    return model


def trained_on(frame):
    model = network()
    fit(model, frame)
    return model


def two_inputs():
    a, b = tg.Input((3,), name="a"), tg.Input((3,), name="b")
    return tg.keras.Model([a, b], layers.Dot(axes=1)([tg.Dense(2)(a), tg.Dense(2)(b)]))


def compiled(*parts, loss="mse"):
    model = tg.Sequential([tg.Input((3,)), *parts])
    model.compile("sgd", loss)
    return model


def frozen():
    model = network()
    model.trainable = False
    return model


def reused_optimizer():
    first = network()
    fit(first)
    return network(optimizer=first.optimizer)


def optimizer_for_two_variables():
    optimizer = optimizers.SGD()
    optimizer.apply_gradients([(1.0, tg.Variable(0.0))])
    optimizer.apply_gradients([(1.0, tg.Variable(0.0))])


def nan_weights():
    model = network()
    model.set_weights([weights * np.nan for weights in model.get_weights()])
    return model


def scheduled():
    return optimizers.SGD(optimizers.schedules.ExponentialDecay(0.1, 10, 0.5))


class TwoOutputs(tg.keras.Model):
    def call(self, x):
        return [x, x]


class Averaging(tg.keras.Model):
    def call(self, x):
        return x.mean(axis=0)


class KerasStyleMetric(metrics.Metric):
    def __init__(self):
        super().__init__()
        self.count = self.add_weight(name="count", initializer="zeros")


def evaluate(model):
    model.compile(loss="mse")
    model.evaluate(X, X, verbose=0)


def predict(x):
    return network().predict(x)


ERRORS = {
    # Values
    "X has a missing value (NaN) at row 7, column 2": lambda: predict(
        with_entry(X, (7, 2), np.nan)
    ),
    "y holds infinity (-inf) at row 3": lambda: fit(network(), y=with_entry(PRICES, 3, -np.inf)),
    "X holds 1e+40 at row 0, column 1, which is too large for float32": lambda: predict(
        with_entry(X, (0, 1), 1e40)
    ),
    "X has a masked value at row 0, column 1": lambda: predict(np.ma.masked_equal([[1, 9, 1]], 9)),
    "X has the text 'Oslo' at row 0, column 'city'": lambda: predict(table().assign(city="Oslo")),
    "y has the text 'cat' at row 0": lambda: fit(network(1, "sigmoid", BCE), y=["cat", "dog"] * 20),
    "X has dates or times": lambda: predict(table().assign(age=np.datetime64("2020-01-01"))),
    "X has complex numbers": lambda: predict(X + 1j),
    "X has set objects": lambda: predict([[1, 2, {3}]]),
    "X is an array of records": lambda: predict(np.zeros(4, dtype="f4,f4,f4")),
    "X is 'houses.csv', but it must be an array": lambda: predict("houses.csv"),
    "The rows of X differ in size": lambda: predict([[1, 2, 3], [1, 2]]),
    "the model's input has dtype int32, which cannot hold it": lambda: tg.Sequential(
        [tg.Input((3,), dtype="int32"), tg.Dense(1)]
    ).predict(X),
    # Shapes
    "X is empty": lambda: fit(network(), X[:0], PRICES[:0]),
    "X is the single number 3": lambda: predict(3),
    "X has shape (3, 40), but the model takes (examples, 3)": lambda: predict(X.T),
    "Input takes the shape of one example": lambda: tg.Sequential(
        [tg.Input(X.shape), tg.Dense(1)]
    ).predict(X),
    "could be 3 examples of one feature or one example of 3 features": lambda: network(
        features=None
    ).predict(X[0]),
    "X has 40 rows (shape (40, 3)), but y has 39": lambda: fit(network(), y=PRICES[1:]),
    "y is missing": lambda: fit(network(), y=None),
    "y has shape (40,), but the output has shape (40, 4)": lambda: fit(network(4)),
    "The model has 2 inputs, but X holds 1": lambda: two_inputs().predict(X),
    "X[0] has 40 rows, but X[1] has 39": lambda: two_inputs().predict([X, X[1:]]),
    "X has the keys ['a', 'c'], but the model's inputs are": lambda: two_inputs().predict(
        {"a": X, "c": X}
    ),
    "The model gives a list, but it must give one Tensor": lambda: evaluate(TwoOutputs()),
    "but it must give one row for each": lambda: evaluate(Averaging()),
    "GB of memory, but this computer has": lambda: predict(
        np.broadcast_to(np.uint8(0), (10**13, 3))
    ),
    # Tables
    "X lacks the column 'age', which the model was trained with": lambda: trained_on(
        table()
    ).predict(table(["size", "Age", "rooms"])),
    "which the model was not first trained with": lambda: fit(
        trained_on(table()), table().assign(floors=1)
    ),
    "the name 'size' is used twice": lambda: trained_on(table(["size", "size", "age"])).predict(
        table(["size", "age", "size"])
    ),
    "X and y have the same index in different orders": lambda: fit(
        network(), table()[::-1], table()["size"] + 1
    ),
    "the rest of each line has gone into its index": lambda: predict(
        table(["size;price"], [[25], [5]]).set_axis(["52;3", "120;7"])
    ),
    # Output, loss and labels
    "has a linear activation, but the loss expects probabilities": lambda: fit(
        network(4, None, SPARSE), y=CLASSES
    ),
    "The output holds values from -1 to 2, but the loss expects probabilities": lambda: (
        losses.binary_crossentropy([0, 1], [-1, 2])
    ),
    "takes a softmax over 1 unit": lambda: fit(compiled(tg.Dense(1), layers.Lambda(tg.softmax))),
    "takes a softmax over axis 0": lambda: fit(
        network(4, None, SPARSE, last=[layers.Softmax(axis=0)]), y=CLASSES
    ),
    "applies a softmax to the result of a softmax": lambda: fit(
        network(4, "softmax", SPARSE, last=[layers.Softmax()]), y=CLASSES
    ),
    "The output has 1 unit, but categorical cross-entropy": lambda: fit(
        network(1, "sigmoid", SPARSE), y=BINARY
    ),
    "y holds the labels 1, 2, 3, 4, but the output has 4 units": lambda: fit(
        network(4, "softmax", SPARSE), y=CLASSES + 1
    ),
    "sparse cross-entropy needs whole class numbers": lambda: fit(
        network(4, "softmax", SPARSE), y=CLASSES / 2
    ),
    "y holds the labels -1, 1, but binary cross-entropy needs 0 and 1": lambda: fit(
        network(1, "sigmoid", BCE), y=2 * BINARY - 1
    ),
    "binary cross-entropy needs a 0 or 1 for each unit": lambda: fit(
        network(2, "softmax", BCE), y=BINARY
    ),
    "sparse cross-entropy needs one class number per example": lambda: fit(
        network(4, "softmax", SPARSE), y=ONE_HOT
    ),
    "categorical cross-entropy needs one-hot rows such as [0, 1, 0]": lambda: fit(
        network(4, "softmax", CCE), y=CLASSES
    ),
    "Row 1 of y holds 0, 1 and adds up to 2": lambda: fit(
        network(4, "softmax", CCE), y=with_entry(ONE_HOT, (1, 0), 1)
    ),
    "some rows of y hold several ones": lambda: fit(network(4, "softmax", BCE), y=1 - ONE_HOT),
    "The loss function <lambda> returned None": lambda: fit(network(loss=lambda y, a: None)),
    # Metrics
    "The metric 'accuracy' counts right answers among classes": lambda: fit(
        network(metrics=["accuracy"])
    ),
    "The metric 'mae' subtracts y from the output": lambda: fit(
        network(4, "softmax", SPARSE, metrics=["mae"]), y=CLASSES
    ),
    "The metric 'categorical_accuracy' needs one-hot rows": lambda: fit(
        network(4, "softmax", SPARSE, metrics=["categorical_accuracy"]), y=CLASSES
    ),
    "picks the largest output, but there is only one": lambda: fit(
        network(1, "sigmoid", BCE, metrics=["categorical_accuracy"]), y=BINARY
    ),
    "The metric 'precision' needs a 0 or 1 for each output": lambda: fit(
        network(4, "softmax", SPARSE, metrics=["precision"]), y=CLASSES
    ),
    "needs probabilities, but the output holds the logits of a softmax": lambda: fit(
        network(4, None, losses.CategoricalCrossentropy(True), metrics=["recall"]), y=ONE_HOT
    ),
    "was given negative outputs": lambda: metrics.BinaryAccuracy()([0, 1], [-2.0, 0.3]),
    "Accuracy() counts outputs that equal their label exactly": lambda: fit(
        network(1, "sigmoid", BCE, metrics=[metrics.Accuracy()]), y=BINARY
    ),
    "Mean averages values that you hand to it": lambda: fit(network(metrics=[metrics.Mean()])),
    "keeps its state in a way that is not supported": KerasStyleMetric,
    # Weights and validation
    "sample_weight has shape (2,), but it needs one number for each": lambda: fit(
        network(), sample_weight=[1, 5]
    ),
    "sample_weight is -1 at row 4": lambda: fit(
        network(), sample_weight=with_entry(np.ones(40), 4, -1)
    ),
    "sample_weight is a dict": lambda: fit(network(), sample_weight={0: 1}),
    "but the values that it weighs have shape ()": lambda: fit(
        network(loss=lambda y, a: ((y - a) ** 2).mean()), sample_weight=np.ones(40)
    ),
    "Every example has a weight of 0": lambda: fit(network(), sample_weight=np.zeros(40)),
    "class_weight is 'balanced', but it must be a dict": lambda: fit(
        network(), y=BINARY, class_weight="balanced"
    ),
    "class_weight has the key 2, but the classes in y are 0, 1": lambda: fit(
        network(1, "sigmoid", BCE), y=BINARY, class_weight={1: 1, 2: 5}
    ),
    "class_weight needs one class for each example": lambda: fit(network(), class_weight={0: 2}),
    "validation_split is 20, but it must be a share": lambda: fit(network(), validation_split=20),
    "leaves 0 to train on": lambda: fit(network(), X[:1], PRICES[:1], validation_split=0.2),
    # Training
    "The model ends with the Dropout layer": lambda: fit(
        network(4, "softmax", SPARSE, last=[layers.Dropout(0.2)]), y=CLASSES
    ),
    "has been through a sigmoid, but from_logits=True would apply another": lambda: fit(
        network(1, "sigmoid", losses.BinaryCrossentropy(True), last=[layers.Reshape((1, 1))]),
        y=BINARY[:, None],
    ),
    "has vectors for the ids 0 to 3, not -1": lambda: compiled(
        layers.Embedding(4, 2), layers.Flatten()
    ).predict(with_entry(np.zeros((40, 3)), (30, 1), -1)),
    "has not seen the data": lambda: fit(compiled(layers.Normalization(), tg.Dense(1))),
    "The model has no trainable weights": lambda: fit(frozen()),
    "a negative rate climbs the loss": lambda: optimizers.Adam(-0.01),
    "This optimizer has already trained another model": lambda: fit(reused_optimizer()),
    "The loss stopped being finite in epoch 1": lambda: fit(
        compiled(tg.Dense(1)), X * 1e6, batch_size=4
    ),
    "held NaN or infinity from the start": lambda: fit(nan_weights()),
    "EarlyStopping watches 'val_loss', but this fit records only loss": lambda: fit(
        network(), callbacks=[callbacks.EarlyStopping()]
    ),
    "whether a higher or a lower 'f1' is better": lambda: callbacks.EarlyStopping("f1"),
    "ModelCheckpoint cannot save to 'best'": lambda: callbacks.ModelCheckpoint("best"),
    "learning rate follows a schedule": lambda: setattr(scheduled(), "learning_rate", 0.1),
    # Loops of one's own
    "given the model's output as y_true": lambda: losses.BinaryCrossentropy()(
        network(1, "sigmoid")(X), BINARY
    ),
    "matmul cannot be applied to": lambda: tg.Tensor(X, name="X") @ tg.Tensor(X, name="W"),
    "No variable has a gradient": lambda: optimizers.SGD().apply_gradients(
        [(None, tg.Variable(1.0))]
    ),
    "is paired with the variable": lambda: optimizers.SGD().apply_gradients(
        [(np.ones(1), tg.Variable(np.ones(3)))]
    ),
    "An optimizer changes Variables, but was given a Tensor": lambda: (
        optimizers.SGD().apply_gradients([(tg.Variable(1.0), tg.Tensor(1.0))])
    ),
    "has already been used on other variables": optimizer_for_two_variables,
    # Spelling
    "Did you mean 'epochs'?": lambda: fit(network(), epoches=3),
    "The learning rate belongs to the optimizer": lambda: fit(network(), learning_rate=0.1),
    "compile takes the optimizer first": lambda: network().compile("mse", "adam"),
    "An array was given where batch_size belongs": lambda: network().predict(X, PRICES),
    "validation would never run": lambda: fit(network(), validation_split=0.2, validation_freq=5),
    "must be True or False": lambda: fit(network(), shuffle="no"),
    "There is no axis 3 to reduce": lambda: tg.Tensor(X).sum(axis=3),
    "cannot run as machine code": lambda: printing().fit(X, PRICES, verbose=0),
    "Did you mean 'compile'?": lambda: network().comile,
    "Did you mean 'sigmoid'?": lambda: tg.Dense(1, "Sigmoid"),
    "There is no loss called 'binary_cross_entropy'": lambda: network(loss="binary_cross_entropy"),
    "The optimizer is the class Adam itself": lambda: network(optimizer=optimizers.Adam),
    "momentum is 9, but it must be a number from 0 to 1": lambda: optimizers.SGD(momentum=9),
    "Adam supports only use_ema=False": lambda: optimizers.Adam(use_ema=True),
    "model.compile(": lambda: fit(tg.Sequential([tg.Dense(1)])),
}

WARNINGS = {
    "has a softmax activation, but from_logits=True": lambda: fit(
        network(4, "softmax", losses.SparseCategoricalCrossentropy(True)), y=CLASSES
    ),
    "has a sigmoid activation, but categorical cross-entropy": lambda: fit(
        network(4, "sigmoid", SPARSE), y=CLASSES
    ),
    "logits must be free to take any value": lambda: fit(
        network(1, "relu", losses.BinaryCrossentropy(True)), y=BINARY
    ),
    "has a threshold of 0.5, but the model gives logits": lambda: fit(
        network(1, None, losses.BinaryCrossentropy(True), metrics=[metrics.Recall(0.5)]), y=BINARY
    ),
    "The model can never reach those targets": lambda: fit(network(1, "sigmoid")),
    "The rows are sorted by class": lambda: fit(
        network(4, "softmax", SPARSE), y=np.sort(CLASSES), validation_split=0.25
    ),
    "that none of its layers owns": lambda: fit(network(last=[layers.Lambda(lambda a: a * STRAY)])),
    "The loss on the test or validation data is inf": lambda: fit(
        compiled(tg.Dense(1)), validation_data=(X * 1e30, PRICES)
    ),
    "have the same weights": lambda: fit(
        compiled(tg.Dense(4, "sigmoid", kernel_initializer="zeros"), tg.Dense(1))
    ),
    "X has a column 'Unnamed: 0'": lambda: fit(network(), table(["Unnamed: 0", "a", "b"])),
    "which look like its first example": lambda: fit(network(), table(["5.1", "3.5", "4"])),
    "X still has the column 'age', which is y": lambda: fit(network(), table(), table()["age"]),
}


@pytest.mark.parametrize("words", ERRORS)
def test_an_error_is_a_few_lines(words):
    with pytest.raises(Exception, match=re.escape(words)) as caught:
        ERRORS[words]()
    message = str(caught.value)
    assert len(message.splitlines()) <= 5
    assert len(message) < 520


@pytest.mark.parametrize("words", WARNINGS)
def test_a_warning_comes_once_from_the_users_line_and_the_model_trains(words):
    with pytest.warns(UserWarning, match=re.escape(words)) as caught:
        history = WARNINGS[words]()
    assert [Path(each.filename).name for each in caught] == ["models.py"]
    assert np.isfinite(history.history["loss"]).all()


def test_the_page_lists_exactly_these_messages():
    listed = re.findall(r"^\| `(.+?)`", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted([*ERRORS, *WARNINGS])
