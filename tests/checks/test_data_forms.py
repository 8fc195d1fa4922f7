"""Every form of correct data trains as a clean array does, with no warning and no needless copy."""

import decimal
import subprocess
import sys
import tracemalloc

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
    assert_same_weights,
    fit,
    network,
    table,
    with_entry,
)
from tinygrad_course.keras import checks, layers, losses

BITS = (X > 0).astype(np.float32)  # every dtype holds these exactly


def pandas():
    return pytest.importorskip("pandas")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def objects(array):
    rows = np.empty(len(array), object)
    rows[:] = list(array)
    return rows


FORMS = {
    "list": lambda a: a.tolist(),
    "tuples": lambda a: tuple(map(tuple, a)),
    "list of rows": list,
    "array of rows": objects,
    "decimals": lambda a: [[decimal.Decimal(int(each)) for each in row] for row in a],
    **{name: lambda a, name=name: a.astype(name) for name in ("?", "u1", "i8", "f2", "f8", ">f4")},
    "objects": lambda a: a.astype(object),
    "read-only": read_only,
    "unaligned": unaligned,
    "column-major": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "matrix": lambda a: a.view(np.matrix),
    "nothing masked": lambda a: np.ma.masked_array(a, mask=False),
    "Tensor": tg.Tensor,
    "Variable": tg.Variable,
    "sparse matrix": lambda a: pytest.importorskip("scipy.sparse").csr_matrix(a),
    "sparse array": lambda a: pytest.importorskip("scipy.sparse").coo_array(a),
    "DataFrame": lambda a: pandas().DataFrame(a),
    "mixed DataFrame": lambda a: pandas().DataFrame(a).astype({0: bool}),
    **{
        f"DataFrame of {name}": lambda a, name=name: pandas().DataFrame(a).astype(name)
        for name in ("Int64", "Float32", "boolean", "category", "object", "Sparse[float]")
    },
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_form_of_data_gives_the_clean_result(form):
    clean, model = network(1, "sigmoid", BCE), network(1, "sigmoid", BCE)
    y = 1 - BITS[:, :1]
    wanted = fit(clean, BITS, y, shuffle=False, sample_weight=y, validation_data=(BITS, y))
    x, y = form(BITS), form(y)
    found = fit(model, x, y, shuffle=False, sample_weight=y, validation_data=(x, y))
    for name, values in wanted.history.items():
        assert found.history[name] == pytest.approx(values, rel=1e-5)
    np.testing.assert_allclose(model.predict(x), clean.predict(BITS), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["int64", "UInt8", "category", "object", "float64"])
def test_labels_in_a_series(dtype):
    clean, model = network(4, "softmax", SPARSE), network(4, "softmax", SPARSE)
    fit(clean, X, CLASSES, shuffle=False)
    fit(model, X, pandas().Series(CLASSES, index=range(900, 940)).astype(dtype), shuffle=False)
    assert_same_weights(model, clean.get_weights())


@pytest.mark.parametrize("features", [None, 1])
def test_a_flat_x_is_one_feature_where_that_is_the_only_reading(features):
    model = network(features=features)
    fit(model, X[:, 0])
    np.testing.assert_array_equal(model.predict(X[:, 0]), model.predict(X[:, :1]))


def test_a_transposed_x_does_not_build_the_model_wrongly():
    model = network(features=None)
    with pytest.raises(ValueError, match=r"X = X\.T"):
        fit(model, X.T)
    fit(model, X)
    assert model.get_weights()[0].shape == (3, 5)


def test_columns_are_matched_by_name():
    frame, clean, model = table(), network(), network()
    turned = frame[["rooms", "size", "age"]]
    history = fit(model, frame, shuffle=False, validation_data=(turned, PRICES))
    wanted = fit(clean, X, shuffle=False, validation_data=(X, PRICES))
    assert history.history["val_loss"] == pytest.approx(wanted.history["val_loss"])
    fit(model, turned, shuffle=False)
    fit(clean, X, shuffle=False)
    for x in (turned, turned.assign(note="text"), X, pandas().DataFrame(X)):
        np.testing.assert_allclose(model.predict(x), clean.predict(X), rtol=1e-5)


def test_columns_of_y_are_matched_by_name():
    model, y = network(3), table("abc")
    fit(model, X, y)
    assert model.evaluate(X, y[["c", "a", "b"]], verbose=0) == model.evaluate(X, y, verbose=0)


def test_columns_are_matched_to_those_that_normalization_saw():
    frame = table(values=X * [1, 10, 100])
    norm = layers.Normalization()
    norm.adapt(frame)
    model = tg.Sequential([tg.Input((3,)), norm])
    np.testing.assert_allclose(model.predict(frame.iloc[:, ::-1]).std(axis=0), 1, rtol=1e-5)


def test_a_refused_fit_remembers_no_columns():
    model = network()
    with pytest.raises(ValueError, match="NaN"):
        fit(model, table("abc"), PRICES * np.nan)
    assert fit(model, table()).epoch == [0]


def test_a_split_table_and_its_rescaled_copy_pair_by_position():
    frame = table().sample(frac=0.5, random_state=0)
    assert fit(network(), table(values=frame.to_numpy()), frame["age"] + 1).epoch == [0]


def test_inputs_by_name_and_in_a_list_of_one():
    a, b = tg.Input((3,), name="a"), tg.Input((1,), name="b")
    model = tg.keras.Model([a, b], layers.Concatenate()([a, b]))
    np.testing.assert_array_equal(model.predict({"b": X[:, 0], "a": X}), X[:, [0, 1, 2, 0]])
    np.testing.assert_array_equal(network().predict([X]), network().predict(X))


def averaged_softmaxes():
    x = tg.Input((3,))
    model = tg.keras.Model(x, (tg.Dense(4, "softmax")(x) + tg.Dense(4, "softmax")(x)) / 2)
    model.compile("adam", SPARSE, metrics=["accuracy"])
    return model


def zero_output_layer():
    model = network()
    *hidden, kernel, bias = model.get_weights()
    model.set_weights([*hidden, 0 * kernel, bias])
    return model


CORRECT = {
    "soft binary labels": (lambda: network(1, "sigmoid", BCE, metrics=["acc"]), BINARY * 0.8 + 0.1),
    "soft one-hot rows": (lambda: network(4, "softmax", CCE, metrics=["acc"]), ONE_HOT * 0.6 + 0.1),
    "classes that are absent": (lambda: network(9, "softmax", SPARSE), CLASSES + 1),
    "one class only": (lambda: network(1, "sigmoid", BCE, metrics=["accuracy"]), 0 * BINARY),
    "an Activation last": (
        lambda: network(4, None, SPARSE, last=[layers.Activation("softmax")]),
        CLASSES,
    ),
    "a nested model last": (
        lambda: network(4, None, BCE, last=[tg.Sequential([tg.Dense(1, "sigmoid")])]),
        BINARY,
    ),
    "a sigmoid of one's own": (lambda: network(1, lambda z: 1 / (1 + tg.exp(-z)), BCE), BINARY),
    "a flat output": (
        lambda: network(1, "sigmoid", BCE, last=[layers.Reshape(())], metrics=["accuracy"]),
        BINARY,
    ),
    "averaged probabilities": (averaged_softmaxes, CLASSES),
    "two-way softmax": (lambda: network(2, "softmax", BCE, metrics=["acc"]), np.eye(2)[BINARY]),
    "squared error on classes": (lambda: network(1, "sigmoid", metrics=["accuracy"]), BINARY),
    "ReLU for prices": (lambda: network(1, "relu"), PRICES),
    "two outputs for one target": (
        lambda: network(2, loss=lambda y, a: (y - a[:, 0]) ** 2 + a[:, 1] ** 2),
        PRICES,
    ),
    "an output layer of zeros": (zero_output_layer, PRICES),
}


@pytest.mark.parametrize(("make", "y"), CORRECT.values(), ids=CORRECT)
def test_a_correct_program_is_left_in_peace(make, y):
    history = fit(make(), X, y, epochs=2, validation_split=0.25, sample_weight=np.ones(40))
    assert np.isfinite(history.history["val_loss"]).all()


def test_huge_logits_give_no_overflow_warning():
    model = network(4, None, losses.SparseCategoricalCrossentropy(from_logits=True))
    model.set_weights([1e4 * each for each in model.get_weights()])
    assert np.isfinite(fit(model, X * 1e25, CLASSES).history["loss"]).all()


def test_shuffled_rows_are_never_called_sorted():
    rng, model = np.random.default_rng(0), network(4, "softmax", SPARSE)
    for _ in range(300):
        rows = rng.integers(5, 41)
        y = rng.choice(4, rows, p=rng.dirichlet(np.ones(4)))
        examples = checks.read_examples(model, X[:rows], y)
        train, held = checks.split_validation(examples, 0.3)
        np.testing.assert_array_equal(np.concatenate([train.targets, held.targets]), y)


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[::2, ::-1]])
def test_a_large_mapped_file_is_scanned_in_place(tmp_path, view):
    mapped = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (3000, 2000))
    x = view(mapped)
    tracemalloc.start()
    try:
        assert np.shares_memory(checks.read_array(x, "X", np.dtype(np.float32)), mapped)
        x[1400, 1234] = np.nan
        with pytest.raises(ValueError, match="row 1400, column 1234"):
            checks.read_array(x, "X")
        assert tracemalloc.get_traced_memory()[1] < mapped.nbytes / 20
    finally:
        tracemalloc.stop()


def test_values_whose_squares_overflow_are_still_finite():
    x = with_entry(X, (3, 1), 1e30, np.float32)
    assert checks.read_array(x, "X") is x


def test_the_gate_imports_neither_pandas_nor_scipy():
    program = (
        "import sys, tinygrad_course as tg\n"
        "tg.keras.checks.read_array([[1, 2]], 'X')\n"
        "assert not {'pandas', 'scipy'} & set(sys.modules)"
    )
    program = "import tinygrad_course.keras.checks\n" + program
    subprocess.run([sys.executable, "-c", program], check=True)
