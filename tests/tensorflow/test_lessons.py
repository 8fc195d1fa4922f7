"""Small programs that use TensorFlow in the ways that the course's labs and graders do.

They are written for Keras 2, so they run on this library alone.
"""

from collections import deque

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_course as tg
import tinygrad_course.tensorflow as tf
from tinygrad_course.keras import Sequential
from tinygrad_course.keras.activations import linear, relu, sigmoid
from tinygrad_course.keras.layers import Dense, Input
from tinygrad_course.keras.losses import MSE, SparseCategoricalCrossentropy
from tinygrad_course.keras.optimizers import Adam


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def blobs(rng, count=120):
    labels = np.arange(count) % 4
    centres = np.array([[-4, 2], [-2, -2], [1, 2], [5, -2]])
    return centres[labels] + rng.normal(0, 0.5, (count, 2)), labels


def numpy_sigmoid(z):
    return 1.0 / (1.0 + np.exp(-np.clip(z, -500, 500)))


def test_one_neuron_is_linear_or_logistic_regression():
    sizes = np.array([[1.0], [2.0]], dtype=np.float32)
    neuron = tf.keras.layers.Dense(units=1, activation="linear")
    assert neuron.get_weights() == []
    neuron(sizes[0].reshape(1, 1))
    neuron.set_weights([np.array([[30]]), np.array([5])])
    assert_array_equal(neuron(sizes), np.dot(sizes, [[30]]) + 5)

    model = Sequential([tf.keras.layers.Dense(1, input_dim=1, activation="sigmoid", name="only")])
    model.get_layer("only").set_weights([np.array([[2]]), np.array([-3.0])])
    predictions = model.predict(sizes)
    assert type(predictions) is np.ndarray
    assert_allclose(predictions, numpy_sigmoid(2 * sizes - 3), rtol=1e-6)
    assert_allclose(model.predict(sizes[:, 0]), predictions)


def test_roasting_on_normalised_and_tiled_data():
    X, y = tg.datasets.coffee()
    scaler = tf.keras.layers.Normalization(axis=-1)
    scaler.adapt(X)
    scaled = scaler(X)
    assert (
        f"{np.max(scaled[:, 0]):0.2f}" == f"{(X[:, 0].max() - X[:, 0].mean()) / X[:, 0].std():.2f}"
    )
    many, labels = np.tile(scaled, (20, 1)), np.tile(y.reshape(-1, 1), (20, 1))
    assert many.shape == (20 * len(X), 2)

    tf.random.set_seed(1234)
    hidden = Dense(8, activation="sigmoid", name="hidden")
    model = Sequential([tf.keras.Input(shape=(2,)), hidden, Dense(1, activation="sigmoid")])
    model.compile(loss=tf.keras.losses.BinaryCrossentropy(), optimizer=Adam(learning_rate=0.05))
    model.fit(many, labels, epochs=10, verbose=0)
    decisions = (model.predict(scaler(X)) >= 0.5).astype(int)
    assert np.mean(decisions[:, 0] == y.ravel()) > 0.95


def test_a_layer_written_with_loops_takes_a_layers_output(rng):
    data = rng.normal(200, 30, (6, 2))
    scaler = tf.keras.layers.Normalization(axis=-1)
    scaler.adapt(data)
    W, b = rng.normal(size=(2, 3)), rng.normal(size=3)
    rows, by_loop, by_row = scaler(data), np.zeros((6, 3)), np.zeros(6)
    for i in range(rows.shape[0]):
        for j in range(3):
            by_loop[i, j] = numpy_sigmoid(np.dot(W[:, j], rows[i]) + b[j])
        by_row[i] = numpy_sigmoid(np.dot(scaler(data[i : i + 1]), W[:, 0]) + b[0])  # shape (1,)
    by_row[0] = tf.reshape(by_row[0], (1, 1))
    expected = numpy_sigmoid(rows.numpy() @ W + b)
    assert_allclose(by_loop, expected, rtol=1e-6)
    assert_allclose(by_row, expected[:, 0], rtol=1e-6)
    assert_array_equal((rows >= 0.5).numpy(), rows.numpy() >= 0.5)
    assert_array_equal(np.where(rows[:, 0] > 0)[0], np.flatnonzero(rows.numpy()[:, 0] > 0))
    assert_array_equal(data[rows[:, 0] > 0], data[rows.numpy()[:, 0] > 0])
    assert [bool(rows[i, 0] > 0) for i in range(6)] == list(data[:, 0] > data[:, 0].mean())


def test_tensors_can_be_plotted():
    plt = pytest.importorskip("matplotlib.pyplot")
    x = np.linspace(-1, 1, 12).reshape(-1, 1)
    line, grid = Dense(1)(x), Dense(12)(x)
    assert relu(2 * x).dtype == sigmoid(x).dtype == np.float64
    figure, ax = plt.subplots()
    [drawn] = ax.plot(x, line)
    ax.plot(x[:, 0], relu(2 * x[:, 0] - 1) + linear(x[:, 0]))
    ax.scatter(grid[:, 0], grid[:, 1], c=line[:, 0], s=30)
    ax.scatter(grid[x[:, 0] > 0, 0], grid[x[:, 0] > 0, 1])
    ax.fill_between(x[:, 0], line[:, 0])
    ax.bar(range(12), tf.nn.softmax(grid)[0])
    ax.hist(line[:, 0])
    ax.contour(grid)
    ax.pcolormesh(grid)
    ax.imshow(grid)
    ax.axhline(line[0, 0])
    ax.text(line[0, 0], line[1, 0], f"{line[0, 0]:0.1f}")
    ax.set_ylim(np.min(line), np.max(line))
    figure.canvas.draw()
    assert_array_equal(drawn.get_xydata()[:, 1], line.numpy()[:, 0])


def assert_layers(model, features, expected):
    """Read a model as the graders do."""
    assert model.input.shape.as_list() == [None, features]
    for layer, (units, activation) in zip(model.layers, expected, strict=True):
        assert type(layer) is Dense
        assert layer.output.shape.as_list() == [None, units]
        assert layer.activation == activation


def test_digits_from_logits(capsys):
    X, y = tg.datasets.digits()
    X, y = X[::10], y[::10].reshape(-1, 1).astype(np.uint8)
    stack = [Dense(25, activation=relu), Dense(15, activation="relu"), Dense(10, "linear")]
    model = Sequential([tf.keras.layers.InputLayer((400,)), *stack], name="digits")
    assert_layers(model, 400, [(25, relu), (15, relu), (10, linear)])
    model.summary()
    print(model.layers[2].weights)
    assert "10,575" in capsys.readouterr().out

    model.compile(loss=SparseCategoricalCrossentropy(from_logits=True), optimizer=Adam(0.01))
    history = model.fit(X, y, epochs=15, verbose=0)
    assert history.history["loss"][-1] < 0.2
    probabilities = tf.nn.softmax(model.predict(X[120].reshape(1, 400)))
    assert f"{np.sum(probabilities):0.3f}" == "1.000"
    assert f"{np.argmax(probabilities)}" == str(y[120, 0])
    z = np.array([1.0, 2.0, 5.0])
    assert np.allclose(np.exp(z) / np.exp(z).sum(), tf.nn.softmax(z), atol=1e-12, rtol=0)


def test_a_softmax_output_and_a_linear_one_learn_alike(rng):
    X, y = blobs(rng)
    outputs = []
    for activation in ("softmax", "linear"):
        tf.random.set_seed(1)
        model = Sequential([Dense(8, activation="relu"), Dense(4, activation=activation)])
        loss = SparseCategoricalCrossentropy(from_logits=activation == "linear")
        model.compile(loss=loss, optimizer=tf.keras.optimizers.Adam(0.02))
        model.fit(X, y, epochs=20, verbose=0)
        outputs.append(model.predict(X))
    assert_allclose(outputs[0], tf.nn.softmax(outputs[1]).numpy(), atol=1e-4)
    assert np.mean(np.argmax(outputs[0], axis=1) == y) > 0.95


def test_choosing_between_models_for_regression_and_classification(rng):
    x = rng.uniform(-1, 1, (60, 1))
    for width in np.array([4, 8]):
        model = Sequential([Dense(width, activation="relu"), Dense(1)], name=f"width {width}")
        model.compile(loss="mse", optimizer=Adam(learning_rate=0.1))
        model.fit(x, 400 + 50 * x, epochs=150, verbose=0)
        assert np.mean((model.predict(x) - 400 - 50 * x) ** 2) < 100

    labels = (x > 0) * 1.0
    model = Sequential([Dense(4, activation="tanh"), Dense(1, activation="linear")])
    for _ in range(2):
        model.compile(
            loss=tf.keras.losses.BinaryCrossentropy(from_logits=True), optimizer=Adam(0.05)
        )
        model.fit(x, labels, epochs=30, verbose=0)
    guesses = np.where(tf.math.sigmoid(model.predict(x)) >= 0.5, 1, 0)
    assert float(f"{np.mean(guesses != labels):.5f}") < 0.1


@pytest.mark.parametrize("strength", [0.0, 0.1])
def test_a_regularized_model_in_float64_is_graded_after_training(rng, strength):
    tf.keras.backend.set_floatx("float64")
    X, y = blobs(rng)
    penalty = tf.keras.regularizers.l2(strength)
    model = Sequential(
        [Dense(12, "relu", kernel_regularizer=penalty), Dense(np.int64(4), "linear")]
    )
    model.compile(loss=SparseCategoricalCrossentropy(from_logits=True), optimizer=Adam(lr=0.01))
    model.fit(X, y, epochs=40, verbose=0)

    model.build(input_shape=(None, 2))
    assert_layers(model, 2, [(12, relu), (4, linear)])
    assert type(model.layers[0].kernel_regularizer) is tf.keras.regularizers.l2
    assert np.isclose(model.layers[0].kernel_regularizer.l2, strength)
    assert model.layers[1].kernel_regularizer is None
    assert type(model.loss) is SparseCategoricalCrossentropy
    assert model.loss.get_config()["from_logits"]
    assert type(model.optimizer) is Adam
    assert np.isclose(model.optimizer.learning_rate.numpy(), 0.01, atol=1e-8)
    probabilities = tf.nn.softmax(model.predict(X)).numpy()
    assert probabilities.dtype == np.float64
    assert np.mean(np.argmax(probabilities, axis=1) == y) > 0.95


def test_collaborative_filtering_with_a_tape(rng):
    ratings = rng.normal(size=(12, 2)) @ rng.normal(size=(2, 7))
    rated = rng.random((12, 7)) < 0.8

    def cost(items, users, offsets):
        misses = (tf.linalg.matmul(items, tf.transpose(users)) + offsets - ratings) * rated
        return tf.reduce_sum(misses**2) / 2 + 0.005 * tf.reduce_sum(items**2)

    shapes = {"items": (12, 2), "users": (7, 2), "offsets": (1, 7)}
    assert f"{cost(*map(np.zeros, shapes.values())):0.2f}" == f"{(ratings**2)[rated].sum() / 2:.2f}"
    tf.random.set_seed(1234)
    unknowns = [
        tf.Variable(tf.random.normal(s, dtype=tf.float64), name=n) for n, s in shapes.items()
    ]
    optimizer = tf.keras.optimizers.Adam(learning_rate=0.1)
    for _ in range(200):
        with tf.GradientTape() as tape:
            value = cost(*unknowns)
        optimizer.apply_gradients(zip(tape.gradient(value, unknowns), unknowns, strict=True))
    assert value < 0.5


def test_a_ranking_indexes_lists_arrays_and_tables():
    scores, titles = np.array([0.1, 0.9, 0.5]), ["low", "high", "middle"]
    order = tf.argsort(scores, direction="DESCENDING")
    best = [f"{titles[order[i]]} {scores[order[i]]:0.1f}" for i in range(3) if order[i] not in [2]]
    assert best == ["high 0.9", "low 0.1"]
    assert scores[order[:2]].tolist() == [0.9, 0.5]
    table = pytest.importorskip("pandas").DataFrame({"title": titles, "score": scores})
    assert table.loc[order[:2]].loc[table["score"] > 0.6]["title"].tolist() == ["high"]
    assert table.loc[order[:2]].index.tolist() == [1, 2]
    assert table.iloc[order]["title"].tolist() == ["high", "middle", "low"]


def test_two_towers_and_a_second_model_of_one_of_them(rng):
    users, items = rng.normal(size=(200, 6)), rng.normal(size=(200, 5))
    ratings = np.tanh(users[:, 3:4] + items[:, 1:2]) / 2
    towers = [Sequential([Dense(16, activation="relu"), Dense(4)]) for _ in range(2)]

    def embed(tower, features):
        start = tf.keras.layers.Input(shape=features)
        return start, tf.linalg.l2_normalize(tower(start), axis=1)

    (user, user_vector), (item, item_vector) = embed(towers[0], 3), embed(towers[1], 4)
    model = tf.keras.Model([user, item], tf.keras.layers.Dot(axes=1)([user_vector, item_vector]))
    assert_layers(towers[0], 3, [(16, relu), (4, linear)])
    model.summary()
    model.compile(optimizer=Adam(learning_rate=0.01), loss=tf.keras.losses.MeanSquaredError())
    columns = [users[:, 3:], items[:, 1:]]
    model.fit(columns, ratings, epochs=30, verbose=0)
    assert model.evaluate(columns, ratings, verbose=0) < 0.01

    halves = [tf.keras.Model(*embed(t, x.shape[1])) for t, x in zip(towers, columns, strict=True)]
    left, right = (half.predict(x) for half, x in zip(halves, columns, strict=True))
    assert_allclose(model.predict(columns)[:, 0], (left * right).sum(1), atol=1e-5)


def test_q_learning_with_a_target_network(rng, tmp_path):
    q, target = (Sequential([Input(shape=(3,)), Dense(16, "relu"), Dense(2)]) for _ in range(2))
    target.set_weights(q.get_weights())
    optimizer = Adam(learning_rate=0.01)
    memory = deque((rng.normal(size=3), i % 2, float(i % 2), i % 3 == 0) for i in range(32))
    states, actions, rewards, ended = (
        tf.convert_to_tensor(np.array(column), dtype=tf.float32)
        for column in zip(*memory, strict=True)
    )

    @tf.function
    def learn():
        with tf.GradientTape() as tape:
            wanted = rewards + 0.5 * tf.reduce_max(target(states), axis=-1) * (1 - ended)
            values = q(states)
            taken = tf.stack([tf.range(values.shape[0]), tf.cast(actions, tf.int32)], axis=1)
            loss = MSE(wanted, tf.gather_nd(values, taken))
        slopes = tape.gradient(loss, q.trainable_variables)
        optimizer.apply_gradients(zip(slopes, q.trainable_variables, strict=True))
        for slow, fast in zip(target.weights, q.weights, strict=True):
            slow.assign(0.01 * fast + 0.99 * slow)
        return loss

    losses = [learn() for _ in range(80)]
    assert losses[-1] < losses[0] / 3
    assert np.isclose(MSE(np.float32([1, 2]), tf.constant([2.0, 4.0])), 2.5)
    assert np.mean(np.argmax(q(states).numpy(), axis=1)) > 0.8
    q.save(str(tmp_path / "agent.h5"))
    assert_array_equal(tf.keras.models.load_model(tmp_path / "agent.h5")(states), q(states))
