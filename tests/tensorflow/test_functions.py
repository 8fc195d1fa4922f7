"""Each function against NumPy's result, dtype included. `-m peers` holds TensorFlow to the same."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_course.tensorflow as ours

rng = np.random.default_rng(0)
A, B = rng.normal(size=(2, 3, 4)).astype("f4")
P = np.abs(A) + 0.1
CUBE = rng.normal(size=(3, 4, 2)).astype("f4")
N = np.array([[3, 1, 3], [-2, 0, 7]], "i4")
LABELS = np.array([1, 3, 0])
HOT = np.eye(4, dtype="f4")[LABELS]
ODD = np.array([1, np.nan, -np.inf], "f4")
SOFT = np.exp(A) / np.exp(A).sum(1, keepdims=True)
LOGISTIC = 1 / (1 + np.exp(-A))
f4 = lambda x: np.array(x, "f4")
i4 = lambda x: np.array(x, "i4")
norm = np.linalg.norm

CASES = {
    "tf.constant(1.5)": f4(1.5),
    "tf.constant([[1, 2]])": i4([[1, 2]]),
    "tf.constant([1, 2.5])": f4([1, 2.5]),
    "tf.constant(2**40)": np.int64(2**40),
    "tf.constant([True])": np.array([True]),
    "tf.constant(np.float64(0.1))": np.float64(0.1),
    "tf.constant(0.1, tf.float64)": np.float64(0.1),
    "tf.constant(7, shape=(1, 2))": i4([[7, 7]]),
    "tf.constant([1, 2], shape=[2, 1], dtype='float32')": f4([[1], [2]]),
    "tf.convert_to_tensor(N, dtype=tf.float32)": f4(N),
    "tf.convert_to_tensor([tf.constant(1.0), 2.0])": f4([1, 2]),
    "tf.Variable(1.0)": f4(1),
    "tf.Variable(0).assign_add(2)": i4(2),
    "tf.Variable(np.ones(2), name='w').assign([2, 3])": np.array([2.0, 3]),
    "tf.Variable(A).read_value()": A,
    "tf.cast([1.9, -1.9], tf.int32)": i4([1, -1]),
    "tf.cast(A > 0, tf.float32)": f4(A > 0),
    "tf.identity(A)": A,
    "tf.zeros((2, 1))": f4([[0], [0]]),
    "tf.ones(2, tf.int32)": i4([1, 1]),
    "tf.zeros_like(N)": 0 * N,
    "tf.ones_like(N, dtype=tf.float32)": f4(0 * N + 1),
    "tf.fill([2], 0.5)": f4([0.5, 0.5]),
    "tf.eye(2, 3, batch_shape=[1])": f4([np.eye(2, 3)]),
    "tf.range(3)": i4([0, 1, 2]),
    "tf.range(1, 2, 0.5)": f4([1, 1.5]),
    "tf.range(tf.shape(A)[0], dtype=tf.float32)": f4([0, 1, 2]),
    "tf.linspace(0.0, 1.0, 3)": f4([0, 0.5, 1]),
    "tf.linspace(0, 1, 3)": np.array([0, 0.5, 1]),
    "tf.shape(A)": i4([3, 4]),
    "tf.size(A)": i4(12),
    "tf.rank(A)": i4(2),
    "tf.reshape(CUBE, (tf.shape(CUBE)[0], -1))": CUBE.reshape(3, 8),
    "tf.reshape(CUBE, tf.constant([6, 4]))": CUBE.reshape(6, 4),
    "tf.transpose(A)": A.T,
    "tf.transpose(CUBE, perm=[0, 2, 1])": CUBE.mT,
    "tf.expand_dims(A, -1)": A[..., None],
    "tf.constant(A)[:, tf.newaxis]": A[:, None],
    "tf.squeeze(A[None, :1], axis=[0])": A[:1],
    "tf.broadcast_to(A[0], [2, 4])": A[[0, 0]],
    "tf.tile(A, [2, 1])": np.r_[A, A],
    "tf.concat([A, B], axis=1)": np.c_[A, B],
    "tf.stack([tf.range(2), [5, 6]], axis=1)": i4([[0, 5], [1, 6]]),
    "tf.unstack(A, axis=1)[2]": A[:, 2],
    "tf.split(A, 2, axis=1)[1]": A[:, 2:],
    "tf.split(A, [1, -1], axis=-1)[1]": A[:, 1:],
    "tf.gather(A, [2, 0])": A[[2, 0]],
    "tf.gather(A, 1, axis=1)": A[:, 1],
    "tf.gather(CUBE, [[1], [3]], axis=1)": CUBE[:, [[1], [3]]],
    "tf.gather(A, LABELS, batch_dims=1)": A[range(3), LABELS],
    "tf.gather(CUBE, LABELS[:, None], axis=1, batch_dims=1)": CUBE[range(3), LABELS][:, None],
    "tf.gather_nd(A, [[0, 1], [2, 3]])": A[[0, 2], [1, 3]],
    "tf.gather_nd(CUBE, [[2], [0]])": CUBE[[2, 0]],
    "tf.gather_nd(CUBE, LABELS[:, None], batch_dims=1)": CUBE[range(3), LABELS],
    "tf.boolean_mask(A, A > 0)": A[A > 0],
    "tf.boolean_mask(A, A[0] > 0, axis=1)": A[:, A[0] > 0],
    "tf.where(A > 0, A, 0.0)": np.maximum(A, 0),
    "tf.where(A > 0, 1, 0)": i4(A > 0),
    "tf.where(A > 0)": np.argwhere(A > 0),
    "tf.one_hot(LABELS, 4)": HOT,
    "tf.one_hot([1, -1], 2, on_value=5, off_value=1, axis=0)": i4([[1, 1], [5, 1]]),
    "tf.argsort(A)": i4(A.argsort()),
    "tf.argsort(N, direction='DESCENDING')": i4([[0, 2, 1], [2, 1, 0]]),
    "tf.sort(A, axis=0, direction='DESCENDING')": np.sort(A, 0)[::-1],
    "tf.math.top_k(A, 2).values": np.sort(A)[:, :1:-1],
    "tf.argmax(A)": A.argmax(0),
    "tf.argmin(N, axis=1, output_type=tf.int32)": i4([1, 0]),
    "tf.reduce_sum(A)": A.sum(),
    "tf.reduce_sum(N, 1, True)": i4([[7], [5]]),
    "tf.reduce_sum([tf.constant(A), tf.constant(B)], axis=0)": A + B,
    "tf.reduce_mean(CUBE, axis=[0, 2])": CUBE.mean((0, 2)),
    "tf.reduce_mean([1, 2])": i4(1),
    "tf.reduce_max(A, axis=-1)": A.max(1),
    "tf.reduce_min(A, keepdims=True)": A.min(keepdims=True),
    "tf.reduce_prod(A, 0)": A.prod(0),
    "tf.reduce_logsumexp(A, 1)": np.log(np.exp(A).sum(1)),
    "tf.reduce_any(N > 3, 1)": np.array([False, True]),
    "tf.reduce_all(N > 0, 1)": np.array([True, False]),
    "tf.math.reduce_std(A, 0)": A.std(0),
    "tf.math.reduce_variance(A)": A.var(),
    "tf.math.count_nonzero(N)": np.int64(5),
    "tf.math.confusion_matrix([0, 1, 1], [1, 1, 1])": i4([[0, 1], [0, 2]]),
    "tf.abs(A)": np.abs(A),
    "tf.math.ceil(A)": np.ceil(A),
    "tf.floor(A)": np.floor(A),
    "tf.round([0.5, 1.5, -2.5, 0.6, -0.6])": f4([0, 2, -2, 1, -1]),
    "tf.sin(A) + tf.cos(B)": np.sin(A) + np.cos(B),
    "tf.exp(1.0)": f4(np.e),
    "tf.math.log(P)": np.log(P),
    "tf.math.log1p(P)": np.log1p(P),
    "tf.math.log_sigmoid(A)": np.log(LOGISTIC),
    "tf.negative(A)": -A,
    "tf.math.reciprocal(P)": 1 / P,
    "tf.math.rsqrt(P)": P**-0.5,
    "tf.sqrt(P)": P**0.5,
    "tf.square(N)": N * N,
    "tf.sign(A)": np.sign(A),
    "tf.tanh(A)": np.tanh(A),
    "tf.math.sigmoid(A)": LOGISTIC,
    "tf.math.softplus(A)": np.log1p(np.exp(A)),
    "tf.math.is_nan(ODD)": np.isnan(ODD),
    "tf.math.is_inf(ODD)": np.isinf(ODD),
    "tf.math.is_finite(ODD)": np.isfinite(ODD),
    "tf.add(1, 2)": i4(3),
    "tf.add_n([A, B, A])": A + B + A,
    "tf.subtract(A, 1)": A - 1,
    "tf.multiply(tf.Variable(A), B.astype('f8'))": A * B,
    "tf.divide(N, 2)": N / 2,
    "tf.math.divide_no_nan([1.0, 1.0], [0.0, 2.0])": f4([0, 0.5]),
    "tf.math.floordiv(N, 2)": N // 2,
    "tf.math.mod(N, 3)": N % 3,
    "tf.pow(P, 1.5)": P**1.5,
    "tf.maximum(A, 0)": np.maximum(A, 0),
    "tf.minimum(A, B)": np.minimum(A, B),
    "tf.math.squared_difference(A, B)": (A - B) ** 2,
    "tf.logical_and(tf.greater(N, 0), tf.less(N, 3))": N == 1,
    "tf.logical_or(tf.greater_equal(N, 3), tf.less_equal(N, 0))": N != 1,
    "tf.logical_not(tf.equal(N, 3))": N != 3,
    "tf.not_equal(N, 3)": N != 3,
    "tf.clip_by_value(A, -0.5, 0.5)": A.clip(-0.5, 0.5),
    "tf.clip_by_norm(A, 1.0)": A / norm(A),
    "tf.clip_by_global_norm([A, None, B], 1.0)[0][2]": B / norm([A, B]),
    "tf.matmul(A, B, transpose_a=True)": A.T @ B,
    "tf.linalg.matmul(tf.Variable(A), B.astype('f8'), transpose_b=True)": A @ B.T,
    "tf.linalg.matvec(A, B[0])": A @ B[0],
    "tf.linalg.matrix_transpose(CUBE)": CUBE.mT,
    "tf.tensordot(A[0], B[0], axes=1)": A[0] @ B[0],
    "tf.tensordot(CUBE, A, [[1], [1]])": np.tensordot(CUBE, A, (1, 1)),
    "tf.norm(A)": norm(A),
    "tf.norm(A, ord=1, axis=1)": np.abs(A).sum(1),
    "tf.norm(A, np.inf)": np.abs(A).max(),
    "tf.linalg.l2_normalize(A, axis=1)": A / norm(A, axis=1, keepdims=True),
    "tf.nn.l2_normalize([0.0, 0.0])": f4([0, 0]),
    "tf.nn.relu(A)": np.maximum(A, 0),
    "tf.nn.leaky_relu(A)": np.maximum(A, 0.2 * A),
    "tf.nn.elu(A)": np.where(A > 0, A, np.expm1(A)),
    "tf.nn.selu(A)": 1.050701 * np.where(A > 0, A, 1.673263 * np.expm1(A)),
    "tf.nn.silu(A)": A * LOGISTIC,
    "tf.nn.softmax(A)": SOFT,
    "tf.nn.softmax(A.T.astype('f8'), axis=0)": SOFT.T.astype("f8"),
    "tf.nn.log_softmax(A)": np.log(SOFT),
    "tf.nn.bias_add(A, B[0])": A + B[0],
    "tf.nn.embedding_lookup(A, [2])": A[[2]],
    "tf.nn.moments(A, axes=[0])[1]": A.var(0),
    "tf.nn.l2_loss(A)": (A * A).sum() / 2,
    "tf.sort(tf.nn.dropout(tf.ones(99), 0.5))[::98]": f4([0, 2]),
    "tf.nn.sigmoid_cross_entropy_with_logits(labels=HOT, logits=A)": np.log1p(np.exp(A)) - HOT * A,
    "tf.nn.softmax_cross_entropy_with_logits(HOT, A)": -np.log(SOFT[range(3), LABELS]),
    "tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, A)": -np.log(SOFT[range(3), LABELS]),
    "tf.keras.activations.relu(A, 0.1, 1.0, 0.2)": np.where(A > 0.2, A.clip(0, 1), (A - 0.2) / 10),
    "tf.keras.activations.softsign(A)": A / (1 + np.abs(A)),
    "tf.constant_initializer([1.0, 2.0])((2, 1))": f4([[1], [2]]),
}


@pytest.mark.parametrize("expression", CASES)
def test_value_and_dtype(tf, expression):
    found = np.asarray(eval(expression, globals() | {"tf": tf}).numpy())
    expected = CASES[expression]
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_a_float32_variable_trains_on_float64_arrays(tf):
    x, y = np.array([1.0, 2.0]), np.array([2.0, 4.0])
    w = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        cost = tf.reduce_mean((w * x - y) ** 2) + tf.reduce_sum(x * w)
    [slope] = tape.gradient(cost, [w])
    w.assign_sub(0.5 * slope)
    assert slope.dtype == w.dtype == tf.float32
    assert w.numpy() == 2


def test_picking_and_sorting_pass_deltas_back(tf):
    x = tf.Variable([[3.0, 1.0], [2.0, 4.0]])
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(tf.gather_nd(x, [[0, 1], [0, 1]])) + 10 * tf.sort(x)[0, 1]
    assert tape.gradient(total, x).numpy().tolist() == [[10, 2], [0, 0]]


def test_random_numbers_have_their_distribution_and_follow_the_seed(tf):
    def draw():
        tf.random.set_seed(3)
        return [
            tf.random.normal((5000,), 1.0, 2.0, dtype=tf.float64).numpy(),
            tf.random.truncated_normal([5000]).numpy(),
            tf.random.uniform([5000], -1, 3).numpy(),
            tf.random.uniform([5000], maxval=3, dtype=tf.int32).numpy(),
            tf.random.shuffle(tf.range(50)).numpy(),
            [tf.random.normal([], seed=1).numpy() for _ in range(2)],
        ]

    normal, truncated, uniform, whole, shuffled, seeded = first = draw()
    for one, other in zip(first, draw(), strict=True):
        assert_array_equal(one, other)
    assert [a.dtype for a in first[:4]] == ["f8", "f4", "f4", "i4"]
    assert_allclose([normal.mean(), normal.std(), truncated.std()], [1, 2, 0.88], atol=0.08)
    assert_allclose([uniform.min(), uniform.max(), truncated.max()], [-1, 3, 2], atol=0.03)
    assert set(whole) == {0, 1, 2}
    assert sorted(shuffled) == list(range(50)) != list(shuffled)
    assert seeded[0] != seeded[1]


@pytest.mark.parametrize(
    "expression",
    [
        "tf.constant([1.5], tf.int32)",
        "tf.gather(A, [-1])",
        "tf.gather_nd(A, [[0, 4]])",
        "tf.split(A, 2)",
        "tf.argsort(A, direction='down')",
        "tf.one_hot([0.0], 2)",
        "tf.where(A > 0, A)",
        "tf.add_n([])",
        "tf.nn.sigmoid_cross_entropy_with_logits(A[:, 0], A[:, :1])",
        "tf.math.confusion_matrix([0, 1], [0])",
    ],
)
def test_what_tensorflow_refuses_is_refused(tf, expression):
    refusals = (TypeError, ValueError, IndexError)
    if tf is not ours:
        refusals += (tf.errors.OpError,)
    with pytest.raises(refusals):
        eval(expression, globals() | {"tf": tf})


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("tf.data", "does not support 'data'"),
        ("tf.reduce_summ", "Did you mean 'reduce_sum'"),
        ("tf.nn.conv2d", "does not support 'conv2d'"),
        ("tf.keras.layers.Conv2D", "does not support 'Conv2D'"),
        ("tf.keras.applications", "does not support 'applications'"),
        ("tf.function(input_signature=[1])", "does not support the argument 'input_signature'"),
        ("tf.matmul(A, B, a_is_sparse=True)", "a_is_sparse"),
        ("tf.norm(A, 1, axis=[0, 1])", "does not support"),
        ("tf.shape(tf.keras.Input((2,)))", "symbolic"),
    ],
)
def test_what_we_lack_is_an_error_that_says_so(expression, message):
    with pytest.raises((AttributeError, TypeError, ValueError), match=message):
        eval(expression, globals() | {"tf": ours})


@pytest.mark.parametrize("name", ["relu", "sigmoid", "tanh", "softmax", "softplus", "leaky_relu"])
def test_a_layer_knows_tensorflows_activations(name):
    layer = ours.keras.layers.Dense(2, activation=getattr(ours.nn, name))
    assert layer.activation is getattr(ours.keras.activations, name)


def test_names_reach_the_graph():
    w = ours.Variable(2.0, name="w")
    assert ours.square(w, name="area").name == "area"
    assert ours.cast(w, ours.float32, name="other").name == "w"


@pytest.mark.parametrize(
    "expression",
    [
        "tf.reduce_sum(tf.square(x), axis=1, keepdims=True)",
        "tf.concat([x, 1 - tf.nn.softmax(x)], axis=-1)",
        "tf.gather(x, [3, 0], axis=1)",
        "tf.where(x > 0, x, tf.zeros_like(x))",
        "tf.split(x, 2, axis=1)[1]",
        "tf.matmul(x, B, transpose_b=True)",
        "tf.reshape(tf.clip_by_value(x, -1, 1), (-1, 2, 2))",
        "tf.one_hot(tf.argmax(x, axis=1), 4)",
        "tf.linalg.l2_normalize(x, axis=1)",
        "tf.keras.layers.Lambda(tf.exp)(x)",
    ],
)
def test_functions_apply_to_symbolic_tensors(expression):
    apply = lambda x: eval(expression, globals() | {"tf": ours, "x": x})
    start, expected = ours.keras.Input((4,)), apply(ours.constant(A))
    model = pickle.loads(pickle.dumps(ours.keras.Model(start, apply(start))))
    assert model.output.shape == (None, *expected.shape[1:])
    assert_allclose(model.predict(A), expected, rtol=1e-5, atol=1e-6)


def test_print_shows_values(capsys):
    ours.print("J =", ours.constant([1, 2]))
    assert capsys.readouterr().err == "J = [1 2]\n"
