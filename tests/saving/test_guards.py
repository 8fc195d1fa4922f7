"""Files that are damaged, foreign or crafted: each is an error that says why, and does no harm."""

import json
import pickle
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest

from tests.saving.helpers import edit, trained
from tinygrad_course import keras
from tinygrad_course.keras import layers
from tinygrad_course.keras.models import load_model
from tinygrad_course.keras.saving import limits

KERNEL = "layers/dense/vars/0"


@pytest.fixture
def path(tmp_path):
    trained("plain").save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


def refused(path, message, megabytes=20):
    """Loading is an error that names the file, and it took little memory to find that out."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message) as caught:
            load_model(path)
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()
    assert str(path) in str(caught.value)


def first_dense(description):
    return description["config"]["layers"][1]


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_file_cut_short_anywhere(name, tmp_path):
    path = tmp_path / name
    trained("plain").save(path)
    data = path.read_bytes()
    for length in [0, 1, 5, *range(9, len(data), 1999), len(data) - 1]:
        path.write_bytes(data[:length])
        refused(path, "truncated")


def test_one_wrong_bit_in_a_weight(path):
    data = bytearray(path.read_bytes())
    data[data.index(load_model(path).get_weights()[0].tobytes())] ^= 1
    path.write_bytes(data)
    refused(path, "damaged")


def test_garbled_text_that_would_hang_the_hdf5_library(tmp_path):
    path = tmp_path / "model.h5"
    trained("plain").save(path)
    data = bytearray(path.read_bytes())
    first_string = data.index(b"GCOL") + 16
    data[first_string : first_string + 16] = bytes(16)
    path.write_bytes(data)
    refused(path, "damaged")


def test_foreign_files(path):
    for data in b"<!DOCTYPE html>", pickle.dumps([1, 2]), b"a,b\n1,2\n":
        path.write_bytes(data)
        refused(path, "not a Keras file")
    with path.open("wb") as file:
        np.savez(file, x=[1])
    refused(path, "not a Keras model")
    with h5py.File(path, "w") as file:
        file["train_set_x"] = np.zeros(3)
    refused(path, "describes no model")


def test_a_later_format(path):
    edit(path, weights=lambda file: file.attrs.update(tinygrad_course='{"format": 2}'))
    refused(path, "format 2, from a later release")


@pytest.mark.parametrize("place", ["layer", "activation", "initializer", "loss", "model", "name"])
def test_a_module_named_in_the_file_is_not_imported(place, path, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("def Dense(*a, **k): pass\n", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    function = {"module": "planted", "class_name": "function", "config": "Dense"}
    changes = {
        "layer": lambda d: first_dense(d).update(module="planted"),
        "activation": lambda d: first_dense(d)["config"].update(activation=function),
        "initializer": lambda d: first_dense(d)["config"].update(bias_initializer=function),
        "loss": lambda d: d["compile_config"].update(loss=function),
        "model": lambda d: d.update(module="planted"),
        "name": lambda d: first_dense(d)["config"].update(activation="planted.Dense"),
    }
    edit(path, config=changes[place])
    refused(path, "planted")
    assert "planted" not in sys.modules


@pytest.mark.parametrize("name", ["load_model", "get", "get_file", "importlib", "ModelCheckpoint"])
def test_the_rest_of_our_own_package_is_out_of_reach(name, path):
    function = {"module": "keras.layers", "class_name": "function", "config": name}
    edit(path, config=lambda d: first_dense(d)["config"].update(activation=function))
    refused(path, f"{name}, which is not supported")


@pytest.mark.parametrize(
    "config",
    [
        {"function": {"class_name": "__lambda__", "config": {"code": "AAAA"}}},
        {"function": ["AAAA", None, None], "function_type": "lambda", "module": "planted"},
    ],
)
def test_a_lambda_is_not_run_even_without_safe_mode(config, path):
    edit(path, config=lambda d: first_dense(d).update(class_name="Lambda", config=config))
    refused(path, "never runs code")
    with pytest.raises(ValueError, match="never runs code"):
        load_model(path, safe_mode=False)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda d: first_dense(d).update(class_name="Conv2D"), "Conv2D"),
        (lambda d: first_dense(d).update(class_name="TFSMLayer"), "TFSMLayer"),
        (lambda d: first_dense(d)["config"].update(lora_rank=2), "lora_rank"),
        (lambda d: first_dense(d)["config"].update(novelty=1), "novelty"),
        (lambda d: first_dense(d)["config"].update(activation="mish"), "mish"),
        (lambda d: first_dense(d)["config"].update(dtype="mixed_float16"), "mixed_float16"),
        (lambda d: d["config"].update(novelty=1), "novelty"),
        (lambda d: d["compile_config"]["optimizer"].update(class_name="Lion"), "Lion"),
        (lambda d: d["compile_config"]["optimizer"]["config"].update(use_ema=True), "use_ema"),
        (lambda d: d["compile_config"].update(loss_weights=[2.0]), "loss_weights"),
    ],
)
def test_what_is_not_supported_is_named(change, named, path):
    edit(path, config=change)
    refused(path, named)


def virtual(file, other):
    layout = h5py.VirtualLayout((3, 4), "f4")
    layout[:] = h5py.VirtualSource(other, "secret", (3, 4))
    file.create_virtual_dataset(KERNEL, layout)


STAND_INS = {
    "link": lambda f, other: f.update({KERNEL: h5py.ExternalLink(other, "secret")}),
    "is a link": lambda f, _: f.update({KERNEL: h5py.SoftLink("/optimizer/vars/2")}),
    "linked twice": lambda f, _: f.update({KERNEL: f["layers"]}),
    "another file": lambda f, other: f.create_dataset(KERNEL, (3, 4), "f4", external=other),
    "in another file": virtual,
    "compressed": lambda f, _: f.create_dataset(KERNEL, (10**4, 10**4), "f4", compression="gzip"),
    "claims the shape": lambda f, _: f.create_dataset(KERNEL, (10**6, 10**6), "f4"),
    "not numbers": lambda f, _: f.update({KERNEL: "text"}),
    r"has \[\(4, 3\)": lambda f, _: f.update({KERNEL: np.zeros((4, 3), "f4")}),
}


@pytest.mark.parametrize("message", STAND_INS)
def test_an_array_that_is_not_what_it_should_be(message, path, tmp_path):
    other = str(tmp_path / "private.h5")
    with h5py.File(other, "w") as file:
        file["secret"] = np.ones((3, 4), "f4")

    def swap(file):
        del file[KERNEL]
        STAND_INS[message](file, other)

    edit(path, weights=swap)
    refused(path, message)
    with pytest.raises(ValueError, match=message):
        trained("plain").load_weights(path)


def test_the_older_format_follows_no_link_either(tmp_path):
    for name in "model.h5", "other.h5":
        trained("plain").save(tmp_path / name)
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        del file["model_weights"]
        file["model_weights"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "model_weights")
    refused(tmp_path / "model.h5", "links are never followed")


def test_nothing_in_an_archive_is_extracted(path, tmp_path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("assets/../escaped.txt", "text")
    load_model(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("part", "method", "message"),
    [
        ("config.json", zipfile.ZIP_DEFLATED, "over the limit"),
        ("model.weights.h5", zipfile.ZIP_DEFLATED, "over the limit"),
        ("model.weights.h5", zipfile.ZIP_LZMA, "compressed by a method"),
    ],
)
def test_a_zip_bomb(part, method, message, path):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(part, bytes(2**24 + 1))
        if part != "config.json":
            archive.writestr("config.json", "{}")
    refused(path, message, megabytes=2)


def test_a_file_over_the_stated_size(path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    refused(path, "over the limit of 1,000")
    with pytest.raises(ValueError, match="Cannot save .* over the limit"):
        trained("plain").save(path)


@pytest.mark.parametrize("depth", [101, 100_000])
def test_a_description_nested_too_deeply(depth, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("config.json", "[" * depth + "]" * depth)
        archive.writestr("model.weights.h5", "")
    refused(path, "limit of 100")


def test_groups_nested_too_deeply(path):
    edit(path, weights=lambda file: file.create_group("/".join("g" * 150)))
    refused(path, "levels of groups")


def test_a_list_of_names_that_could_repeat_one_long_text(tmp_path):
    trained("plain").save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file["model_weights"].attrs["layer_names"] = ["x" * 10**6] + ["y"] * 3000
    refused(tmp_path / "model.h5", "bytes of layer_names")


def test_a_layer_larger_than_the_file_is_never_made(path):
    edit(path, config=lambda d: first_dense(d)["config"].update(units=10**7))
    refused(path, "does not hold that many numbers")


def test_too_many_layers(path):
    entry = {"class_name": "Flatten", "config": {}}
    edit(path, config=lambda d: d["config"].update(layers=[entry] * 10_001))
    refused(path, "10,001 layers")


def outer(a, b):
    return layers.Dot(2)([layers.Reshape((-1, 1))(a), layers.Reshape((-1, 1))(b)])


def inner_model(x):
    free = keras.Input((None, 1))
    return keras.Model(free, free * free[:, None, :, 0])(x[:, :, None])


@pytest.mark.parametrize(
    "square",
    [
        lambda x: x[:, :, None] * x[:, None, :],
        lambda x: x[:, :, None] @ x[:, None, :],
        lambda x: outer(x, x),
        lambda x: layers.Concatenate()([x] * 1000),
        inner_model,
    ],
)
def test_a_small_file_that_would_compute_a_huge_tensor(square, path):
    def widen(description):
        description["config"]["layers"][0]["config"]["batch_shape"] = [None, 30_000]

    x = keras.Input((2,))
    keras.Model(x, square(x)).save(path)
    edit(path, config=widen)
    refused(path, "numbers to compute")


def test_inner_models_that_double_the_work_at_each_level(path, monkeypatch):
    model = layers.Activation("relu")
    for _ in range(6):
        x = keras.Input((1,))
        model = keras.Model(x, model(model(x)))
    model.save(path)
    monkeypatch.setattr(limits, "CALLS", 100)
    refused(path, "layer calls")


def test_a_layer_posing_as_an_activation(path):
    def nest(description):
        first_dense(description)["config"]["activation"] = description["config"]["layers"].pop()

    edit(path, config=nest)
    refused(path, "Dense as a layer's activation")


def test_arithmetic_on_constants_alone_is_not_done(path):
    def replace_the_input(description):
        first_dense(description)["inbound_nodes"][0]["args"] = [10, 10**7]

    x = keras.Input((2,))
    keras.Model(x, x**2).save(path)
    edit(path, config=replace_the_input)
    refused(path, "constants alone")


def test_layers_that_feed_each_other(path):
    def loop(description):
        call = first_dense(description)["inbound_nodes"][0]
        call["args"][0]["config"]["keras_history"][0] = first_dense(description)["name"]

    x = keras.Input((2,))
    keras.Model(x, layers.Dense(2)(x)).save(path)
    edit(path, config=loop)
    refused(path, "never computed")


def places(value):
    keys = range(len(value)) if isinstance(value, list) else value
    for key in keys:
        yield value, key
        if isinstance(value[key], (list, dict)):
            yield from places(value[key])


@pytest.mark.filterwarnings("ignore:The optimizer's state")
@pytest.mark.parametrize("name", ["stack", "formula"])
def test_nonsense_anywhere_in_a_description_is_a_plain_error(name, path):
    trained(name).save(path)
    original, rng, errors = path.read_bytes(), np.random.default_rng(0), 0
    nonsense = [None, -1, 10**12, "x", [], {}, [[1]], 1e300, True]

    def spoil(description):
        every = list(places(description))
        holder, key = every[rng.integers(len(every))]
        holder[key] = json.loads(json.dumps(nonsense[rng.integers(len(nonsense))]))

    for _ in range(60):
        path.write_bytes(original)
        edit(path, config=spoil)
        try:
            load_model(path)
        except ValueError as error:
            assert str(error).startswith("Cannot load")
            errors += 1
    assert errors > 20
