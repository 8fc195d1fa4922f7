"""What machine code must get right beyond ordinary numbers: edges, bounds and threads."""

import sys

import numpy as np
import pytest

import tinygrad_course as tg
from tests.compiler import programs
from tests.compiler.guards import guarded, guarded_block
from tinygrad_course.compiler import Fingerprint, Rows, Stepper

pytest.importorskip("llvmlite")

from tinygrad_course.compiler.native import machine, memory

posix = pytest.mark.skipif(sys.platform == "win32", reason="guard pages need mprotect")
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 3.0, -2.5, 1e-30, 1e30, -1e30, np.inf, -np.inf, np.nan]


def natively(function, *arrays):
    rows = Rows(arrays)
    stepper = Stepper(lambda *batch: [function(*batch)], Fingerprint([]), "native", trains=False)
    ((_, (output,)),) = stepper.run(rows, None, 0, rows.count, rows.count)
    return output[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "log", "log1p", "tanh", "sqrt", "sin"])
def test_functions_are_right_to_a_few_units_in_the_last_place(name, dtype):
    reach = np.log(np.finfo(dtype).max) - 3
    sizes = np.exp(np.linspace(-reach, reach, 20_000))
    x = np.concatenate([sizes, -sizes, np.linspace(-80, 80, 20_000), EDGES]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    info = np.finfo(dtype)
    found = natively(getattr(tg, name), x)
    np.testing.assert_allclose(found, expected, rtol=4 * info.eps, atol=4 * info.tiny)


@pytest.mark.parametrize(
    "function",
    [
        tg.maximum,
        tg.minimum,
        lambda a, b: a**b,
        lambda a, b: a % b,
        lambda a, b: tg.relu(a) + tg.sigmoid(b),
        lambda a, b: tg.softplus(a) * tg.sign(b),
        lambda a, b: (a > b) | (a == b),
        lambda a, b: tg.stack([a, b, a], 1).max(1),
        lambda a, b: tg.stack([a, b, a], 1).argmax(1),
        lambda a, b: tg.logsumexp(tg.stack([a, b], 1), 1),
        lambda a, b: tg.softmax(tg.stack([a, b], 1)),
    ],
)
def test_nan_and_infinity_spread_as_they_do_eagerly(function):
    a, b = (np.float32(grid).ravel() for grid in np.meshgrid(EDGES, EDGES))
    expected = function(tg.Tensor(a), tg.Tensor(b)).numpy()
    np.testing.assert_allclose(natively(function, a, b), expected, rtol=1e-6, atol=1e-37)


def test_integer_division_never_traps():
    values = [0, 1, -1, 7, -7, 2, np.iinfo(np.int64).min]
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(natively(lambda a, b: a // b, a, b), a // b)
        np.testing.assert_array_equal(natively(lambda a, b: a % b, a, b), a % b)


def test_long_sums_keep_their_accuracy():
    x = np.full((400_000, 20), 0.1, np.float32)
    np.testing.assert_allclose(natively(lambda x: x.sum(0), x), 40_000, rtol=1e-6)
    np.testing.assert_allclose(natively(lambda x: x.T @ x, x), 4_000, rtol=3e-5)


def test_the_processor_s_flags_are_put_back():
    natively(tg.exp, np.ones(4, np.float32))
    assert np.float32(1e-38) / np.float32(16) > 0


@posix
@pytest.mark.parametrize("seed", range(20))
def test_no_access_strays_out_of_bounds(seed, monkeypatch):
    monkeypatch.setattr(memory, "new_block", guarded_block)
    step = programs.RandomStep(seed, np.float32, learns=seed % 3 > 0)
    step.data = [guarded(array) for array in step.data]
    assert all(np.isfinite(result).all() for result in programs.results(step, "native"))


@posix
@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("label", [5, -6, 2**40, -(2**63), np.nan, 1e30])
def test_an_index_out_of_range_is_the_eager_error_and_changes_nothing(label, backend, monkeypatch):
    monkeypatch.setattr(memory, "new_block", guarded_block)
    table = tg.Variable(np.zeros((5, 3)))

    def step(labels):
        loss = table[labels.astype(np.int64)].sum()
        loss.backward()
        table.assign_add(table.grad)
        return [loss]

    stepper = Stepper(step, Fingerprint([table]), backend, trains=True)
    with pytest.raises(IndexError):
        list(stepper.run(Rows([guarded(np.array([0, 1, -1, 1, 2, label]))]), None, 0, 6, 2))
    stepper.release()
    assert table.numpy()[:, 0].tolist() == [1, 2, 0, 0, 1]


@posix
@pytest.mark.parametrize("bits", [512, 256, 128])
@pytest.mark.parametrize("features", [3, 47, 48, 400])
@pytest.mark.parametrize("batch", [5, 70, 1100])
def test_shuffled_rows_are_read_in_place_as_either_operand(batch, features, bits, monkeypatch):
    monkeypatch.setattr(memory, "new_block", guarded_block)
    monkeypatch.setenv("TINYGRAD_COURSE_VECTOR_BITS", str(bits))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * batch, features)).astype(np.float32)
    W, order = rng.normal(size=(features, 5)).astype(np.float32), rng.permutation(len(X))
    stepper = Stepper(lambda x: [x.T @ (x @ W)], Fingerprint([]), "native", trains=False)
    for array in (guarded(X), guarded(X)):  # one touches the page after it, one the page before
        ((_, (found,)),) = stepper.run(Rows([array]), order, 0, len(X), batch)
        expected = np.array([x.T @ (x @ W) for x in X[order].reshape(2, batch, -1)])
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


@posix
@pytest.mark.parametrize("bits", [512, 256, 128])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(7, 400, 25), (1, 401, 9), (13, 259, 1), (3, 1000, 47)])
def test_dot_products_keep_each_row_to_itself(shape, dtype, bits, monkeypatch):
    monkeypatch.setattr(memory, "new_block", guarded_block)
    monkeypatch.setenv("TINYGRAD_COURSE_VECTOR_BITS", str(bits))
    rows, depth, columns = shape
    rng = np.random.default_rng(0)
    X, W = (rng.normal(size=(count, depth)).astype(dtype) for count in (rows, columns))
    X[1::3, -5], X[2::3, 0] = np.inf, np.nan  # the first lies where two vectors may overlap
    weights = tg.Variable(W)
    for array in (guarded(X), guarded(X)):
        found = natively(lambda x: x @ weights.T, array)
        np.testing.assert_allclose(found, (X @ weights.T).numpy(), atol=1e-3)


def fitted(l2=0.01, width=8, rows=64):
    tg.set_seed(0)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, width)), rng.normal(size=rows)
    penalty = tg.keras.regularizers.L2(l2)
    model = tg.Sequential([tg.Dense(width, "relu", kernel_regularizer=penalty), tg.Dense(1)])
    model.compile("adam", "mse", jit_compile=True)
    history = model.fit(X, y, epochs=3, batch_size=64, verbose=0)
    return [*model.get_weights(), model.predict(X), np.array(history.history["loss"])]


def test_a_sweep_compiles_once(monkeypatch):
    first = fitted(l2=0.011)
    monkeypatch.setattr(machine, "write_module", None)
    assert not np.array_equal(fitted(l2=0.5)[0], first[0])


def test_the_number_of_threads_never_changes_a_bit(monkeypatch):
    runs = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(machine, "available_threads", lambda threads=threads: threads)
        runs.append(fitted(width=200, rows=3200))
    for one, two, five in zip(*runs, strict=True):
        assert one.tobytes() == two.tobytes() == five.tobytes()
