"""The wrappers behave as scikit-learn's own estimators do."""

import numpy as np
import pytest

pytest.importorskip("sklearn")

import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import tinygrad_course as tg
from tinygrad_course import keras
from tinygrad_course.keras import losses
from tinygrad_course.keras.wrappers import SKLearnClassifier, SKLearnRegressor

rng = np.random.default_rng(0)
NUMBERS = np.arange(90) % 3
X = rng.normal(size=(90, 2)) * 0.4 + np.array([[0, 2], [2, -1], [-2, -1]])[NUMBERS]
NAMES = np.array(["setosa", "ávila", "other"])[NUMBERS]
TARGET = X @ [1.0, -2.0] + 3


def network(outputs, loss, activation=None, width=8):
    model = tg.Sequential([tg.Dense(width, "tanh"), tg.Dense(outputs, activation)])
    model.compile(keras.optimizers.Adam(0.05), loss)
    return model


def make_classifier(X, y, width=8):
    return network(y.shape[1], "categorical_crossentropy", "softmax", width)


def make_regressor(X, y):
    return network(y.shape[1], "mse")


def classifier(model=make_classifier, **options):
    return SKLearnClassifier(model, fit_kwargs={"epochs": 20}, **options)


def regressor(**options):
    return SKLearnRegressor(make_regressor, fit_kwargs={"epochs": 40}, **options)


CHECKS = [
    pytest.param(estimator, check, id=f"{type(estimator).__name__}-{check.func.__name__}")
    for each in (classifier(), regressor())
    for estimator, check in estimator_checks_generator(each)
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_row_alone_gets_the_answer_that_it_gets_among_others():
    fitted = regressor().fit(X, TARGET)
    alone = [fitted.predict([row])[0] for row in X[:20]]
    np.testing.assert_allclose(alone, fitted.predict(X[:20]), rtol=1e-7, atol=1e-7)


def test_a_pipeline_under_cross_validation():
    pipeline = make_pipeline(StandardScaler(), classifier())
    assert cross_val_score(pipeline, X * 1000, NAMES, cv=3).min() > 0.95
    assert cross_val_score(pipeline, X, NAMES, cv=3, scoring="neg_log_loss").min() > -0.2
    assert cross_val_score(regressor(), X, TARGET, cv=3).min() > 0.9


def test_a_learning_curve():
    _, train, test = learning_curve(regressor(), X, TARGET, train_sizes=[3, 60], cv=3)
    assert train.min() > 0.9
    assert test[1].mean() > max(test[0].mean(), 0.9)


@pytest.mark.parametrize(
    "grid", [{"model_kwargs": [{"width": 1}, {"width": 8}]}, {"model_kwargs__width": [1, 8]}]
)
def test_a_grid_search(grid):
    search = GridSearchCV(classifier(), grid, cv=3, scoring="neg_log_loss").fit(X, NAMES)
    assert search.best_estimator_.model_.layers[0].units == 8
    assert search.estimator.model_kwargs is None


@pytest.mark.parametrize(
    ("classes", "outputs", "loss", "activation"),
    [
        (3, 3, losses.SparseCategoricalCrossentropy(from_logits=True), None),
        (3, 3, losses.CategoricalCrossentropy(from_logits=True), None),
        (3, 3, "sparse_categorical_crossentropy", "softmax"),
        (3, 3, losses.BinaryCrossentropy(from_logits=True), None),
        (3, 3, "binary_crossentropy", "sigmoid"),
        (2, 1, losses.BinaryCrossentropy(from_logits=True), None),
        (2, 1, "binary_crossentropy", "sigmoid"),
        (2, 2, "categorical_crossentropy", "softmax"),
    ],
)
def test_every_way_to_end_a_classifier(classes, outputs, loss, activation):
    x, y = X[classes > NUMBERS], NAMES[classes > NUMBERS]
    fitted = classifier(network(outputs, loss, activation)).fit(x, y)
    assert fitted.score(x, y) == 1
    assert fitted.predict_proba(x)[np.arange(len(y)), fitted.classes_.searchsorted(y)].mean() > 0.9
    between = rng.normal(size=(200, 2))
    probabilities = fitted.predict_proba(between)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (fitted.classes_[probabilities.argmax(axis=1)] == fitted.predict(between)).all()


def test_a_trained_model_tells_cross_validation_nothing():
    x, y = rng.normal(size=(60, 20)), rng.integers(2, size=60)
    model = network(2, "sparse_categorical_crossentropy", "softmax", width=30)
    model.fit(x, y, epochs=60, verbose=0)
    before = model.get_weights()
    brief = {"fit_kwargs": {"epochs": 1}}
    assert cross_val_score(SKLearnClassifier(model, **brief), x, y).mean() < 0.75
    assert SKLearnClassifier(model, warm_start=True, **brief).fit(x, y).score(x, y) > 0.95
    for found, wanted in zip(model.get_weights(), before, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_frozen_layers_and_statistics_are_kept():
    scaler, frozen = keras.layers.Normalization(), tg.Dense(4, trainable=False)
    scaler.adapt(X)
    model = tg.Sequential([tg.Input((2,)), scaler, frozen, keras.layers.Dropout(0.1), tg.Dense(1)])
    model.compile("adam", "mse")
    kept = SKLearnRegressor(model).fit(X, TARGET).model_.get_weights()[:5]
    for found, wanted in zip(kept, model.get_weights(), strict=False):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(("warm_start", "steps"), [(False, 60), (True, 120)])
def test_a_second_fit(warm_start, steps):
    estimator = classifier(warm_start=warm_start).fit(X, NAMES).fit(X, NAMES)
    assert estimator.model_.optimizer.iterations.item() == steps


def test_random_state_decides_everything_and_disturbs_nothing():
    tg.set_seed(5)
    first, second, other = (regressor(random_state=n).fit(X, TARGET).predict(X) for n in (1, 1, 2))
    assert (first == second).all()
    assert (first != other).any()
    assert tg.autodiff.generator().random() == np.random.default_rng(5).random()


def test_arguments_of_fit_speak_of_labels_and_do_not_stick():
    estimator, blank = classifier(), np.ones_like(X)  # so the heaviest class is the best guess
    weights = {"ávila": 9, "setosa": 1, "other": 1}
    estimator.fit(blank, NAMES, epochs=9, validation_data=(X, NAMES), class_weight=weights)
    assert len(estimator.history_.history["val_loss"]) == 9
    assert set(estimator.predict(blank)) == {"ávila"}
    assert estimator.fit_kwargs == {"epochs": 20}


def test_sample_weights_are_routed():
    blank = np.ones_like(X)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(classifier().set_fit_request(sample_weight=True))
        for name in NAMES[:3]:
            pipeline.fit(blank, NAMES, sample_weight=np.where(name == NAMES, 9.0, 1.0))
            assert set(pipeline.predict(blank)) == {name}


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (classifier(lambda X, y: None), "return model"),
        (classifier(lambda X, y: tg.Sequential([tg.Dense(3)])), "compile"),
        (classifier(lambda X, y: network(5, "mse")), "3 classes, but the model has 5"),
        (classifier(network(3, "mse"), model_kwargs={"width": 3}), "can change nothing"),
    ],
)
def test_mistakes(estimator, message):
    with pytest.raises((TypeError, ValueError), match=message):
        estimator.fit(X, NAMES)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_a_warm_start_refuses_a_new_class():
    estimator = classifier(warm_start=True).fit(X, NUMBERS)
    with pytest.raises(ValueError, match="label 3 is not among"):
        estimator.fit(X, NUMBERS + 1)
