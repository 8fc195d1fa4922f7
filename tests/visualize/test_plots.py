"""The plots, read back from their Axes."""

import numpy as np
import pytest

import tinygrad_course as tg

pyplot = pytest.importorskip("matplotlib.pyplot")

X = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
Y = np.array([1, 0, 0, 1])


def network():
    model = tg.Sequential(
        [tg.Input((2,)), tg.Dense(3, "tanh", name="$x^$"), tg.Dense(1, "sigmoid")]
    )
    model.compile("adam", "binary_crossentropy", metrics=["accuracy"], run_eagerly=True)
    return model


def with_weights(*weights, activation=None):
    layers = [tg.Dense(np.shape(W)[1], activation, use_bias=False) for W in weights]
    model = tg.Sequential([tg.Input((len(weights[0]),)), *layers])
    model.set_weights(weights)
    return model


def test_history_draws_training_and_validation_on_the_given_axes():
    run = network().fit(X, Y, epochs=3, validation_data=(X, 1 - Y), verbose=0)
    ax = pyplot.subplots()[1]
    assert tg.plots.history(run, ax=ax) is ax
    assert [list(line.get_ydata()) for line in ax.lines] == [
        run.history["loss"],
        run.history["val_loss"],
    ]
    assert list(ax.lines[0].get_xdata()) == [1, 2, 3]
    with pytest.raises(ValueError, match="accuracy"):
        tg.plots.history(run, "acuracy")


def test_validation_that_skips_epochs_is_drawn_at_its_own():
    run = network().fit(X, Y, epochs=10, validation_data=(X, Y), validation_freq=4, verbose=0)
    assert list(tg.plots.history(run).lines[1].get_xdata()) == [4, 8]


@pytest.mark.parametrize(
    ("activation", "loss", "border"),
    [
        ("sigmoid", "binary_crossentropy", 0),
        (None, tg.keras.losses.BinaryCrossentropy(from_logits=True), 0),
        (None, "mse", 0.5),
        (None, None, 0),
    ],
)
def test_the_boundary_lies_where_the_prediction_turns(activation, loss, border):
    model = with_weights([[1.0], [-1.0]], activation=activation)
    if loss:
        model.compile(loss=loss)
    ax = tg.plots.decision_boundary(model, X, Y)
    contour = next(c for c in ax.collections if getattr(c, "filled", None) is False)
    np.testing.assert_allclose(contour.get_paths()[0].vertices @ [1, -1], border, atol=1e-3)


def test_the_boundary_names_the_columns_in_the_order_of_training():
    table = pytest.importorskip("pandas").DataFrame(X, columns=["heat", "time"])
    model = network()
    model.fit(table, Y, verbose=0)
    ax = tg.plots.decision_boundary(model, table[["time", "heat"]], Y)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("heat", "time")


def test_the_boundary_refuses_other_data():
    with pytest.raises(ValueError, match="two features"):
        tg.plots.decision_boundary(with_weights(np.ones((3, 1))), np.eye(3))
    with pytest.raises(ValueError, match="from 0 to 1"):
        tg.plots.decision_boundary(network(), X, 2 * Y - 1)


def test_weights_are_shown_upright():
    image = np.arange(1, 7).reshape(2, 3) / 6
    model = with_weights(np.column_stack([image.ravel(), -5 * image.ravel()]))
    sheet = tg.plots.weights(model, shape=(2, 3)).images[0].get_array()
    np.testing.assert_allclose([sheet[:, :3], sheet[:, 4:]], [image, -image], rtol=1e-6)
    with pytest.raises(ValueError, match="shape="):
        tg.plots.weights(model)

    digit = tg.datasets.digits()[0][3500]
    sheet = tg.plots.weights(with_weights(digit[:, None])).images[0].get_array()
    np.testing.assert_allclose(sheet, digit.reshape(20, 20).T / digit.max(), rtol=1e-6)


def test_responses_rank_the_examples_for_each_unit():
    images = np.array([[1, 0, 0, 0], [0, 0, 0, 1], [2, 0, 0, 0], [0, 0, 0, 3.0]])
    model = with_weights(np.eye(4), np.eye(4)[:, [0, 3]], np.ones((2, 1)))
    sheet = tg.plots.responses(model, images, top=2).images[0].get_array()
    assert list(sheet[::3, 0]) == [1.5, 2, 1] and list(sheet[1::3, 4]) == [2, 3, 1]


def test_delta_sizes_are_measured_without_disturbing_training():
    model, sizes = network(), tg.plots.DeltaSizes(X, Y)
    start = model.get_weights()
    error = model.predict(X).ravel() - Y
    model.fit(X, Y, epochs=2, shuffle=False, callbacks=[sizes], verbose=0)
    assert sizes.sizes[0][1] == pytest.approx(np.sqrt(np.mean(error**2)), rel=1e-5)

    twin = network()
    twin.set_weights(start)
    twin.fit(X, Y, epochs=2, shuffle=False, verbose=0)
    np.testing.assert_array_equal(twin.get_weights()[0], model.get_weights()[0])

    ax = tg.plots.delta_sizes(sizes)
    ax.figure.canvas.draw()  # a name with dollar signs must not be read as TeX
    assert ax.get_yscale() == "log" and [len(line.get_ydata()) for line in ax.lines] == [3, 3]
