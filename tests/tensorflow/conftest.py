import warnings

import pytest

import tinygrad_course.tensorflow as ours


@pytest.fixture
def real_tf():
    """The real TensorFlow, whose own warnings are not ours to answer for."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tf = pytest.importorskip("tensorflow")
        yield tf
        tf.keras.backend.set_floatx("float32")


@pytest.fixture(params=["ours", pytest.param("real", marks=pytest.mark.peers)])
def tf(request):
    """Each library in turn: the real one shows that a test expects what TensorFlow does."""
    return ours if request.param == "ours" else request.getfixturevalue("real_tf")
