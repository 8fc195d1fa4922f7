import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_course as tg
from tinygrad_course.keras import Input, activations, backend, layers, regularizers, utils
from tinygrad_course.keras.layers import Dense

rng = np.random.default_rng(0)
X = rng.normal(3, 2, (20, 4))


@pytest.mark.parametrize("form", [list, np.array, tg.Tensor, lambda x: np.array(x, np.uint8)])
def test_dense_reads_any_numbers_in_its_own_dtype(form):
    layer = Dense(np.int64(2), activation="relu")
    layer.build((None, 2))
    layer.set_weights([np.array([[1, -1], [2, -2]]), np.array([1, 1])])
    output = layer(form([[1, 2]]))
    assert output.dtype == np.float32
    assert output.numpy().tolist() == [[6, 0]]


def test_floatx_applies_to_later_layers():
    before = Dense(1)
    backend.set_floatx("float64")
    assert (before(X).dtype, Dense(1)(X).dtype, Input((2,)).dtype) == ("f4", "f8", "f8")


def test_a_regularizer_set_later_counts_and_a_frozen_one_does_not():
    layer = Dense(2, kernel_initializer="ones")
    layer(X)
    assert layer.kernel_regularizer is None
    layer.kernel_regularizer = regularizers.l2(0.5)
    assert [loss.item() for loss in layer.losses] == [4]
    layer.trainable = False
    assert layer.losses == []


def test_a_bad_set_weights_changes_nothing():
    layer = Dense(3)
    layer(X)
    kernel, _ = layer.get_weights()
    with pytest.raises(ValueError, match=r"bias.*\(3,\).*\(2,\)"):
        layer.set_weights([kernel + 1, np.zeros(2)])
    with pytest.raises(ValueError, match="Transpose"):
        layer.set_weights([kernel.T, np.zeros(3)])
    assert_array_equal(layer.kernel, kernel)


def test_normalization_matches_numpy_far_from_zero_and_on_a_constant_column():
    data = np.c_[X + 1e4, np.full(20, 7.0)]
    layer = layers.Normalization(dtype="float64")
    layer.adapt(data)
    assert_allclose(layer(data)[:, :4], (X - X.mean(0)) / X.std(0), atol=1e-9)
    assert_array_equal(layer(data)[:, 4], 0)
    undo = layers.Normalization(mean=data.mean(0), variance=data.var(0), invert=True)
    assert_allclose(undo(layer(data)), data, rtol=1e-6)


@pytest.mark.parametrize("axis", [-1, None])
def test_normalization_takes_a_flat_array_as_one_feature(axis):
    layer = layers.Normalization(axis=axis)
    layer.adapt(np.array([1, 3]))
    assert layer(np.array([1, 5])).numpy().tolist() == [-1, 3]
    assert layer(np.array([[5]])).numpy().tolist() == [[3]]


def test_batch_normalization_trains_on_the_batch_and_predicts_from_averages():
    layer = layers.BatchNormalization(momentum=0.9)
    expected = (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-3)
    assert_allclose(layer(X, training=True), expected, atol=1e-5)
    mean, variance = 0.1 * X.mean(0), 0.9 + 0.1 * X.var(0)
    layer.trainable = False
    assert_allclose(layer(X, training=True), (X - mean) / np.sqrt(variance + 1e-3), atol=1e-5)
    assert_allclose(layer.moving_mean, mean, rtol=1e-5)


def test_dropout_keeps_the_mean_and_draws_anew_from_its_seed():
    ones = np.ones((200, 50))
    layer, twin = layers.Dropout(0.2, seed=1), layers.Dropout(0.2, seed=1)
    first, second = (layer(ones, training=True).numpy() for _ in range(2))
    assert set(np.unique(first)) == {0, 1.25}
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (first != second).any()
    assert_array_equal(twin(ones, training=True), first)
    assert layer.weights == []
    rows = layers.Dropout(0.5, noise_shape=(None, 1))(ones, training=True).numpy()
    assert (rows.std(axis=1) == 0).all()
    assert rows.std() > 0


A, B = X.astype("f4"), X[::-1].astype("f4")
CUBE = rng.normal(size=(20, 4, 3)).astype("f4")
unit = lambda x: x / np.linalg.norm(x, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("layer", "inputs", "expected"),
    [
        (layers.Add(), [A, B, A], 2 * A + B),
        (layers.Subtract(), [A, B], A - B),
        (layers.Multiply(), [A, B[:, :1]], A * B[:, :1]),
        (layers.Average(), [A, B], (A + B) / 2),
        (layers.Maximum(), [A, B], np.maximum(A, B)),
        (layers.Minimum(), [A, B], np.minimum(A, B)),
        (layers.Concatenate(), [A, B[:, :1]], np.c_[A, B[:, :1]]),
        (layers.Dot(1), [A, B], (A * B).sum(1, keepdims=True)),
        (layers.Dot(1, normalize=True), [A, B], (unit(A) * unit(B)).sum(1, keepdims=True)),
        (layers.Dot(1), [CUBE, A], np.einsum("bij,bi->bj", CUBE, A)),
        (layers.Dot((2, 2)), [CUBE, CUBE], np.einsum("bij,bkj->bik", CUBE, CUBE)),
        (layers.UnitNormalization(), A, unit(A)),
        (layers.Flatten(), CUBE, CUBE.reshape(20, 12)),
        (layers.Reshape((-1, 2)), CUBE, CUBE.reshape(20, 6, 2)),
        (layers.LeakyReLU(alpha=0.1), CUBE, np.maximum(CUBE, 0.1 * CUBE)),
        (layers.ReLU(max_value=1), CUBE, CUBE.clip(0, 1)),
        (layers.Softmax(), A, np.exp(A) / np.exp(A).sum(1, keepdims=True)),
        (layers.Lambda(lambda x, by: x * by, arguments={"by": 2}), A, 2 * A),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_shapes_and_config(layer, inputs, expected):
    for each in (layer, type(layer).from_config(layer.get_config())):
        assert each(inputs).dtype == np.float32
        assert_allclose(each(inputs), expected, rtol=1e-4, atol=1e-5)
    assert layer.compute_output_shape(layer.build_shape) == (None, *expected.shape[1:])


def test_embedding_gives_a_repeated_id_both_deltas():
    layer = layers.Embedding(3, 2)
    layer(np.array([0, 0, 2])).sum().backward()
    assert layer.embeddings.grad.numpy().tolist() == [[2, 2], [0, 0], [1, 1]]


def built(layer, *shape):
    layer.build((None, *shape))
    return layer


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: built(Dense(2, name="L1"), 3)(X), r"'L1' takes 3 features.*\(3, 2\).*\(20, 4\)"),
        (lambda: built(Dense(2), 3)(Input((4,))), r"\(None, 4\)"),
        (lambda: built(Dense(2), 4)(X.T), r"X\.T"),
        (lambda: Dense(2)(X[0]), r"reshape\(1, -1\)"),
        (lambda: Dense(2)([X, X]), "takes one input"),
        (lambda: Dense(2)(Dense(3)), "called on a layer"),
        (lambda: Dense(2)([["a"]]), "'a'"),
        (lambda: Dense(2).set_weights([X, X]), "Input"),
        (lambda: Dense(1, "softmax"), "sigmoid"),
        (lambda: layers.Softmax()(X[:, :1]), "always 1"),
        (lambda: layers.Activation("softmax")(Input((1,))), "always 1"),
        (lambda: Dense(2, "Sigmoid"), "Did you mean 'sigmoid'"),
        (lambda: Dense(2, layers.ReLU), r"ReLU\(\)"),
        (lambda: Dense(2, activaton="relu"), "Did you mean 'activation'"),
        (lambda: Dense(2, "relu", "layer1"), "use_bias"),
        (lambda: Dense(2.5), "whole number"),
        (lambda: Dense(0), "1 or more"),
        (lambda: Dense(2, kernel_constraint="non_neg"), "does not support"),
        (lambda: Dense(2, kernel_initializer="he_norml"), "he_normal"),
        (lambda: Dense(2, kernel_regularizer=0.1), r"L2\(0.1\)"),
        (lambda: Dense(2, dtype="float16"), "not supported"),
        (lambda: regularizers.L2(-1), "at least 0"),
        (lambda: built(Dense(10**7, name="huge"), 10**7), "'huge'.*400,000.0 GB"),
        (lambda: layers.Normalization()(X), "adapt"),
        (lambda: built(layers.BatchNormalization(), 1)(X), r"\(None, 1\).*\(20, 4\)"),
        (lambda: layers.Normalization().adapt([[1.0, np.nan]]), "row 0, column 1"),
        (lambda: layers.Dropout(20), r"Dropout\(0.2\)"),
        (lambda: layers.Add()(X, X), "one list"),
        (lambda: layers.Add()([X, X[:, 0]]), r"\(20, 4\), \(20,\)"),
        (lambda: layers.Dot(1)([X, X[:, :1]]), "same number of units"),
        (lambda: layers.Concatenate()([X, X[:5]]), "differ only along"),
        (lambda: layers.Reshape((20, 4))(X), "Leave the number of examples out"),
        (lambda: layers.Lambda(tg.exp, output_shape=(3,))(X), "output_shape"),
        (lambda: layers.Embedding(3, 2)([-1]), "0 to 2, not -1"),
        (lambda: utils.to_categorical([1, 2, 3], 3), "label 3"),
        (lambda: utils.to_categorical([0.5]), "label 0.5"),
        (lambda: np.asarray(Input((2,))), "no values"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        mistake()


@pytest.mark.parametrize("name", sorted(activations.BY_NAME))
def test_activations_keep_the_dtype_have_right_slopes_and_take_symbols(name):
    function = activations.get(name)
    assert (function(X).dtype, function(A).dtype) == ("f8", "f4")
    assert tg.gradcheck(lambda z: (function(z) * X[:2]).sum(), X[:2] - 3).ok
    assert function(Input((4,))).shape == (None, 4)


@pytest.mark.parametrize(
    ("name", "variance"),
    [
        ("glorot_uniform", 2 / 400),
        ("glorot_normal", 2 / 400),
        ("he_uniform", 2 / 300),
        ("HeNormal", 2 / 300),
        ("lecun_normal", 1 / 300),
        ("orthogonal", 1 / 300),
        ("random_normal", 0.05**2),
        ("random_uniform", 0.05**2 / 3),
    ],
)
def test_initializers_have_the_published_variance(name, variance):
    kind = type(tg.keras.initializers.get(name))
    values = kind()((300, 100)).numpy()
    assert values.var() == pytest.approx(variance, rel=0.03)
    assert abs(values.mean()) < 0.03 * variance**0.5
    seeded = kind(seed=1)
    assert_array_equal(seeded((3, 2)), kind.from_config(seeded.get_config())((3, 2)))


def test_one_seed_gives_the_same_weights_and_numpy_draws():
    def draw():
        utils.set_random_seed(5)
        return Dense(2)(X).numpy() + np.random.rand()

    assert_array_equal(draw(), draw())


def test_to_categorical_takes_a_column_or_one_label():
    assert utils.to_categorical([[1.0], [0.0]], 3).tolist() == [[0, 1, 0], [1, 0, 0]]
    assert utils.to_categorical(1, 2).tolist() == [0, 1]
