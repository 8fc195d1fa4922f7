"""Try every pair of a penalty λ and a hidden width, on several processes or several machines.

    pip install "dask[distributed]" scikit-learn
    python examples/sweep_dask.py                 # two worker processes on this computer
    python examples/sweep_dask.py tcp://HOST:8786 # a Dask scheduler of your own

A course-sized network cannot use more than one computer, but a search for its settings can: each
fit is separate. scikit-learn hands the fits to joblib, and joblib hands them to Dask.
"""

import sys

import joblib
import numpy as np
from dask.distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

import tinygrad_course as tg
from tinygrad_course.keras.wrappers import SKLearnClassifier

GRID = {"model_kwargs__lam": [0.0, 1.0, 100.0], "model_kwargs__width": [3, 25]}


def make_model(X, y, width, lam):
    """One hidden layer, with the course's penalty of λ / 2m times the squared weights."""
    penalty = tg.keras.regularizers.L2(lam / (2 * len(X)))
    model = tg.Sequential(
        [
            tg.Dense(width, activation="relu", kernel_regularizer=penalty),
            tg.Dense(y.shape[1], kernel_regularizer=penalty),
        ]
    )
    loss = tg.keras.losses.CategoricalCrossentropy(from_logits=True)
    model.compile(tg.keras.optimizers.Adam(0.01), loss)
    return model


def sweep():
    """Score each pair on 1,000 digits, by three-fold cross-validation."""
    X, y = tg.datasets.digits()
    rows = np.random.default_rng(0).permutation(len(X))[:1000]
    classifier = SKLearnClassifier(make_model, fit_kwargs={"epochs": 15}, random_state=0)
    return GridSearchCV(classifier, GRID, cv=3, error_score="raise").fit(X[rows], y[rows])


def local_cluster():
    """Two worker processes that only this computer can reach."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def report(scheduler):
    """Run the sweep on a Dask cluster, and print its table."""
    with Client(scheduler), joblib.parallel_config(backend="dask"):
        search = sweep()
    results = search.cv_results_
    print("lambda  width  accuracy")
    for settings, score in zip(results["params"], results["mean_test_score"], strict=True):
        lam, width = (settings[name] for name in GRID)
        best = "  <- best" if settings == search.best_params_ else ""
        print(f"{lam:6g}  {width:5}  {score:8.1%}{best}")
    return search


if __name__ == "__main__":  # each worker imports this file, and must not start a sweep of its own
    if len(sys.argv) > 1:
        report(sys.argv[1])
    else:
        with local_cluster() as cluster:
            report(cluster)
