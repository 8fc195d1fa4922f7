"""Older and alternative spellings mean what the usual ones do, or are refused by name."""

import numpy as np
import pytest

import tinygrad_course.tensorflow as tf
from tinygrad_course import keras
from tinygrad_course.keras import callbacks, entrywise, layers, optimizers

X = np.array([[0.5, 1.5], [2.5, 3.25]], "float32")
FUNCTIONS = [tf.identity, *(getattr(tf.math, name) for name in entrywise.__all__)]


def test_a_layer_can_be_given_its_first_weights():
    W = np.array([[2], [-1]])
    dense = layers.Dense(1, weights=[W, np.array([10])])
    W[0] = 99
    assert dense(X).numpy().tolist() == [[9.5], [11.75]]
    table = layers.Embedding(2, 2, weights=[X], trainable=False)
    model = keras.Sequential([keras.Input((1,)), table])
    assert model.predict(np.array([[1]])).tolist() == [[[2.5, 3.25]]]


def test_first_weights_that_cannot_be_used_are_an_error():
    with pytest.raises(ValueError, match="Transpose it"):
        layers.Dense(1, weights=[np.ones((1, 2)), np.ones(1)])(X)
    with pytest.raises(TypeError, match="does not support the argument 'weights'"):
        keras.Sequential([keras.Input((2,)), layers.Dense(1)], weights=[X[:, :1], X[0, :1]])


def test_a_shape_equals_the_list_of_its_sizes():
    shape = layers.Dense(3)(keras.Input((2,))).shape
    assert [shape == other for other in ([None, 3], (None, 3), [None, 4])] == [True, True, False]
    assert [shape != other for other in ([None, 3], (None, 3), [None, 4])] == [False, False, True]
    assert shape in {(None, 3)}


def test_a_config_gives_the_activation_by_name():
    assert layers.Dense(1).get_config()["activation"] == "linear"
    assert layers.Activation(tf.nn.relu).get_config()["activation"] == "relu"


def test_batch_input_shape_stands_for_an_input():
    assert keras.Sequential([layers.Dense(3, batch_input_shape=(None, 2))]).count_params() == 9


@pytest.mark.parametrize("kind", [optimizers.SGD, optimizers.RMSprop, optimizers.AdamW])
def test_the_learning_rate_under_both_names_is_an_error(kind):
    with pytest.raises(TypeError, match="two names for one setting"):
        kind(0.001, lr=0.5)
    with pytest.raises(TypeError, match="two names for one setting"):
        kind(learning_rate=0.001, lr=0.5)


def test_the_backend_reads_and_sets_the_learning_rate():
    optimizer = optimizers.SGD(lr=0.5)
    keras.backend.set_value(optimizer.lr, keras.backend.get_value(optimizer.lr) / 2)
    assert optimizer.learning_rate.item() == 0.25


@pytest.mark.parametrize(
    "module",
    [keras.losses, keras.metrics, callbacks, optimizers, optimizers.legacy, optimizers.schedules],
)
def test_a_name_that_we_lack_is_called_unsupported(module):
    with pytest.raises(AttributeError, match="does not support 'Missing'"):
        _ = module.Missing


def saved(function, path):
    stack = [layers.Lambda(function), layers.Dense(2), layers.Lambda(tf.abs)]
    last = layers.Dense(2, function, kernel_initializer="ones", bias_initializer="ones")
    model = keras.Sequential([keras.Input((2,)), *stack, last])
    model.save(path)
    return model


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_tensorflows_functions_load_without_custom_objects(function, tmp_path):
    pytest.importorskip("h5py")
    model = saved(function, tmp_path / "model.keras")
    assert np.array_equal(model.layers[-1].activation(tf.constant(X)), function(X))
    assert np.array_equal(keras.models.load_model(tmp_path / "model.keras")(X), model(X))


@pytest.mark.parametrize(("name", "only_weights"), [("a.h5", True), ("a.hdf5", False)])
def test_a_checkpoint_takes_the_older_names(name, only_weights, tmp_path):
    pytest.importorskip("h5py")
    model, twin = (keras.Sequential([keras.Input((2,)), layers.Dense(2)]) for _ in range(2))
    model.compile("sgd", "mse")
    checkpoint = callbacks.ModelCheckpoint(tmp_path / name, save_weights_only=only_weights)
    model.fit(X, X, callbacks=[checkpoint], verbose=0)
    twin.load_weights(tmp_path / name)
    assert np.array_equal(twin(X), model(X))
