from pathlib import Path

import numpy as np
import pytest

import tinygrad_course as tg

COURSE_FILE = Path(__file__).parents[3] / "shared" / "data" / "ex4data1.mat"


@pytest.mark.skipif(not COURSE_FILE.exists(), reason="needs the course's data in ../shared")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-7), (np.float64, 1e-12)])
def test_digits_are_the_courses(dtype, tolerance):
    course = pytest.importorskip("scipy.io").loadmat(COURSE_FILE)
    X, y = tg.datasets.digits(dtype)
    assert X.dtype == dtype
    np.testing.assert_allclose(X, course["X"], rtol=0, atol=tolerance)
    np.testing.assert_array_equal(y, course["y"].ravel() % 10)


def test_digits_are_sorted_and_ready_to_train_on():
    X, y = tg.datasets.digits()
    assert (X.shape, X.dtype, y.dtype) == ((5000, 400), np.float32, np.int64)
    assert X.flags.c_contiguous
    np.testing.assert_array_equal(y, np.repeat(np.arange(10), 500))
    assert (X.min(), X.max()) == pytest.approx((-0.131963, 1.127688), abs=1e-6)


def test_digits_are_unrolled_column_by_column():
    X, y = tg.datasets.digits()
    ink = X[y == 1].mean(axis=0).reshape(20, 20).T > 0.3
    assert ink.any(axis=1).sum() > 1.5 * ink.any(axis=0).sum()  # a 1 is tall and thin


def test_changing_the_digits_does_not_change_the_next_ones():
    for array in tg.datasets.digits():
        array[:] = 0
    assert all(array.any() for array in tg.datasets.digits())


def test_digits_refuse_a_dtype_that_would_lose_the_greys():
    with pytest.raises(ValueError, match="float32 or float64, not uint8"):
        tg.datasets.digits(np.uint8)


def test_good_coffee_lies_inside_a_band():
    X, y = tg.datasets.coffee(5000)
    for roast, good in [((200, 13), 1), ((160, 13), 0), ((200, 11.7), 0), ((250, 14.5), 0)]:
        nearest = np.linalg.norm((X - roast) / X.std(axis=0), axis=1).argmin()
        assert y[nearest] == good
    assert 0.2 < y.mean() < 0.3


def test_coffee_follows_its_own_seed():
    first, _ = tg.datasets.coffee()
    tg.set_seed(5)
    np.testing.assert_array_equal(tg.datasets.coffee()[0], first)
    assert not np.array_equal(tg.datasets.coffee(seed=1)[0], first)
