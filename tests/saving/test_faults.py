"""A save or a load that goes wrong costs nothing: the old file and the model stay whole."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.saving.helpers import assert_same_weights, edit, ours, trained
from tinygrad_course import keras
from tinygrad_course.keras.models import load_model

FILES = ["model.keras", "model.h5", "model.weights.h5"]


def save(model, path):
    (model.save_weights if path.name.endswith(".weights.h5") else model.save)(path)


def half_then(error):
    def write_bytes(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise error

    return write_bytes


def fail(*args):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize(
    ("owner", "step", "fault"),
    [
        (Path, "write_bytes", half_then(OSError(errno.ENOSPC, "No space left on device"))),
        (Path, "write_bytes", half_then(KeyboardInterrupt())),
        (os, "fsync", fail),
        (Path, "replace", fail),
    ],
)
def test_a_failed_save_leaves_the_good_file(file, owner, step, fault, tmp_path, monkeypatch):
    path = tmp_path / file
    save(trained("plain"), path)
    before, other = path.read_bytes(), trained("plain")
    with monkeypatch.context() as patch, pytest.raises((OSError, KeyboardInterrupt)) as caught:
        patch.setattr(owner, step, fault)
        save(other, path)
    assert caught.type is KeyboardInterrupt or caught.value.filename == str(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


DIES = """
import os, pathlib, sys
import tinygrad_course as tg
from tinygrad_course import files

def die_half_way(path, data):
    with path.open("wb") as file:
        file.write(data[: len(data) // 2])
    os._exit(9)

model = tg.Sequential([tg.Input((3,)), tg.Dense(7)])
if sys.argv[2] == "writing":
    pathlib.Path.write_bytes = die_half_way
else:
    files._sync_folder = lambda folder: os._exit(9)
model.save(sys.argv[1])
"""


@pytest.mark.parametrize(("moment", "parameters"), [("writing", 21), ("renamed", 28)])
def test_after_a_kill_the_old_or_the_new_file_is_whole(moment, parameters, tmp_path):
    path = tmp_path / "model.keras"
    trained("plain").save(path)
    assert subprocess.run([sys.executable, "-c", DIES, path, moment], check=False).returncode == 9
    assert load_model(path).count_params() == parameters


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_keeps_a_link_and_a_private_mode(tmp_path):
    real, link = tmp_path / "real.keras", tmp_path / "latest.keras"
    trained("plain").save(real)
    real.chmod(0o600)
    link.symlink_to(real)
    model = trained("deep")
    model.save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert_same_weights(load_model(real), model.get_weights())


def test_mistaken_paths(tmp_path):
    model = trained("plain")
    for name in "model", "model.pkl", "model.weights.h5":
        with pytest.raises(ValueError, match="must end in .keras or .h5"):
            model.save(tmp_path / name)
    with pytest.raises(ValueError, match="must end in .weights.h5"):
        model.save_weights(tmp_path / "model.keras")
    with pytest.raises(FileNotFoundError, match="no folder"):
        model.save(tmp_path / "missing" / "model.keras")
    with pytest.raises(FileNotFoundError):
        load_model(tmp_path / "model.keras")
    with pytest.raises(IsADirectoryError, match="SavedModel"):
        load_model(tmp_path)
    assert not list(tmp_path.iterdir())
    model.save_weights(tmp_path / "only.weights.h5")
    with pytest.raises(ValueError, match="load_weights"):
        load_model(tmp_path / "only.weights.h5")
    with pytest.raises(FileExistsError):
        model.save_weights(tmp_path / "only.weights.h5", overwrite=False)


def dense(*widths):
    return keras.Sequential([keras.Input((3,)), *map(keras.layers.Dense, widths)])


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("widths", [(4, 2), (4,), (4, 1, 1)])
def test_weights_that_do_not_fit_change_nothing(file, widths, tmp_path):
    save(dense(4, 1), tmp_path / file)
    model = dense(*widths)
    before = model.get_weights()
    with pytest.raises(ValueError, match="Build the same layers"):
        model.load_weights(tmp_path / file)
    assert_same_weights(model, before)


def test_a_fault_after_the_weights_changes_nothing_either(tmp_path):
    def spoil(file):
        file.attrs["tinygrad_course"] = '{"format": 1, "layers": {}, "shuffler": {}}'

    trained("plain").save(tmp_path / "model.keras")
    edit(tmp_path / "model.keras", weights=spoil)
    model = trained("plain")
    before = model.get_weights()
    with pytest.raises(ValueError, match="Cannot load"):
        model.load_weights(tmp_path / "model.keras")
    assert_same_weights(model, before)


def test_skip_mismatch_loads_what_fits_and_names_the_rest(tmp_path):
    source, model = dense(4, 1), dense(4, 2)
    source.save_weights(tmp_path / "m.weights.h5")
    kept = model.get_weights()[2:]
    with pytest.warns(UserWarning, match=f"{model.layers[1].name}' keeps its weights"):
        model.load_weights(tmp_path / "m.weights.h5", skip_mismatch=True)
    assert_same_weights(model, source.get_weights()[:2] + kept)


def test_a_model_without_weights_says_to_build_it(tmp_path):
    for method in ours("plain").save_weights, ours("plain").load_weights:
        with pytest.raises(ValueError, match="Input"):
            method(tmp_path / "m.weights.h5")


def test_optimizer_state_that_does_not_fit_is_said(tmp_path):
    model = trained("plain")
    model.save(tmp_path / "model.keras")
    edit(tmp_path / "model.keras", weights=lambda file: file.pop("optimizer/vars/9"))
    with pytest.warns(UserWarning, match="starts afresh"):
        assert_same_weights(load_model(tmp_path / "model.keras"), model.get_weights())


@pytest.mark.skipif(sys.getfilesystemencoding() != "utf-8", reason="no such file name here")
@pytest.mark.parametrize("file", FILES)
def test_a_name_in_any_script(file, tmp_path):
    model, twin = dense(2), dense(2)
    save(model, tmp_path / f"模型 {file}")
    twin.load_weights(tmp_path / f"模型 {file}")
    assert_same_weights(twin, model.get_weights())
