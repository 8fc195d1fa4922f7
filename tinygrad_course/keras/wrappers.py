"""Models as scikit-learn estimators, for Pipeline, cross_val_score and GridSearchCV."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_course import autodiff as ops
from tinygrad_course.keras.checks.inputs import read_inputs, sample_output
from tinygrad_course.keras.layers import Normalization
from tinygrad_course.keras.losses import BinaryCrossentropy, SparseCategoricalCrossentropy
from tinygrad_course.keras.losses.outputs import activation_of, gives_logits
from tinygrad_course.keras.models import Model
from tinygrad_course.keras.training.trainer import BATCH_SIZE

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "keras.wrappers needs scikit-learn 1.6 or later.\nRun: pip install -U scikit-learn"
    ) from error

__all__ = ["SKLearnClassifier", "SKLearnRegressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]  # scikit-learn has no annotations
    """What the classifier and the regressor share: the arguments, and a new model for each fit."""

    model_: Model
    __metadata_request__fit = {"sample_weight": None}  # noqa: RUF012  # gives set_fit_request

    def __init__(
        self,
        model: Model | Callable[..., Model],
        warm_start: bool = False,
        model_kwargs: dict[str, Any] | None = None,
        fit_kwargs: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.model = model
        self.warm_start = warm_start
        self.model_kwargs = model_kwargs
        self.fit_kwargs = fit_kwargs
        self.random_state = random_state

    def set_params(self, **params: Any) -> _Estimator:
        """As in scikit-learn. `model_kwargs__units` sets one entry of that dictionary."""
        entries = [name for name in params if name.startswith(("model_kwargs__", "fit_kwargs__"))]
        super().set_params(**{name: params[name] for name in params if name not in entries})
        for name in entries:
            group, key = name.split("__", 1)
            setattr(self, group, {**(getattr(self, group) or {}), key: params[name]})
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _resuming(self) -> bool:
        return self.warm_start and hasattr(self, "model_")

    def _start(self) -> bool:
        """Forget the last fit, unless this one goes on from it. Says whether it is a new start."""
        if hasattr(self, "model_") and not self.warm_start:
            del self.model_  # if this fit fails, the old model must not answer
        return not self._resuming()

    def _train(self, X: NDArray[Any], y: NDArray[Any], kwargs: dict[str, Any]) -> None:
        options = {"verbose": 0, **(self.fit_kwargs or {}), **kwargs}
        with self._randomness():
            model = self.model_ if self._resuming() else self._new_model(X, self._table(y))
            if options.get("validation_data") is not None:
                X_val, y_val, *weights = options["validation_data"]
                X_val = validate_data(self, X_val, reset=False, allow_nd=True)
                y_val = self._targets(model, X, np.asarray(y_val))
                options["validation_data"] = (X_val, y_val, *weights)
            self.history_ = model.fit(X, self._targets(model, X, y), **options)
        self.model_ = model

    def _randomness(self) -> contextlib.AbstractContextManager[Any]:
        if self.random_state is None:
            return contextlib.nullcontext()
        return ops.seeded(check_random_state(self.random_state).randint(2**31 - 1))

    def _new_model(self, X: NDArray[Any], y: NDArray[Any]) -> Model:
        if isinstance(self.model, Model):
            if self.model_kwargs:
                raise ValueError(
                    f"model_kwargs={self.model_kwargs} can change nothing in a finished model.\n"
                    "Pass a function that builds it: def make(X, y, **model_kwargs): ..."
                )
            model = copy.deepcopy(self.model) if self.warm_start else _untrained_copy(self.model)
        else:
            model = self.model(X=X, y=y, **(self.model_kwargs or {}))
        if not isinstance(model, Model):
            raise TypeError(f"The model function gave {model!r}. End it with `return model`.")
        if model.compile_config is None:
            raise ValueError("The model has no loss yet. Call model.compile(...) on it first.")
        return model

    def _table(self, y: NDArray[Any]) -> NDArray[Any]:
        """y as the model function is shown it: one column for each output."""
        return y.reshape(len(y), -1)

    def _targets(self, model: Model, X: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        """y as this model is trained on it."""
        return self._table(y)

    def _outputs(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, allow_nd=True)
        # A few rows go through other routines than a batch does, and round differently in float32.
        # scikit-learn expects a row's answer not to depend on its company, so fill up a batch.
        batch = X if len(X) >= BATCH_SIZE else np.resize(X, (BATCH_SIZE, *X.shape[1:]))
        outputs = self.model_.predict(batch, verbose=0)[: len(X)]
        return np.asarray(outputs, np.float64).reshape(len(X), -1)


def _untrained_copy(model: Model) -> Model:
    """The same network, knowing nothing of the rows that cross-validation holds out.

    Frozen layers and an adapted Normalization are settings, not results, and stay as they are.
    """
    twin = copy.deepcopy(model)
    for layer in twin.sublayers():
        if layer.trainable and not isinstance(layer, Normalization):
            for weight in layer.own_weights:
                weight.assign(weight.initializer(weight.shape, weight.dtype))
        if hasattr(layer, "seed_state") and layer.seed is None:
            layer.seed_state.assign(ops.generator().integers(2**62))
    twin.shuffler = None
    if twin.compile_config is not None:
        fresh = type(twin.optimizer).from_config(twin.optimizer.get_config())
        twin.compile(**{**twin.compile_config, "optimizer": fresh})
    return twin


class SKLearnClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A model that predicts classes, as a scikit-learn estimator. The labels may be anything.

    Args:
        model: A compiled model, or a function `(X, y, **model_kwargs)` that returns one. The
            function is shown y one-hot, so `y.shape[1]` is the number of classes.
        warm_start: Go on from the last fit, or from the given model's weights.
        model_kwargs: Arguments for the model function.
        fit_kwargs: Arguments for `model.fit`, such as `{"epochs": 40}`.
        random_state: A seed for the weights, shuffles and dropout, on any worker.

    >>> import tinygrad_course as tg
    >>> def make(X, y):
    ...     model = tg.Sequential([tg.Dense(y.shape[1], activation="softmax")])
    ...     model.compile(tg.keras.optimizers.Adam(0.1), "categorical_crossentropy")
    ...     return model
    >>> classifier = SKLearnClassifier(make, fit_kwargs={"epochs": 50})
    >>> classifier.fit([[-1.0], [1.0]], ["cold", "hot"]).predict([[2.0]]).tolist()
    ['hot']
    """

    def fit(self, X: Any, y: Any, **kwargs: Any) -> SKLearnClassifier:
        """Train a new model. `kwargs` go to `model.fit`, over `fit_kwargs`."""
        new = self._start()
        X, y = validate_data(self, X, y, reset=new, allow_nd=True)
        check_classification_targets(y)
        if new:
            self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {y[0]}. There is nothing to tell apart.")
        options = {**(self.fit_kwargs or {}), **kwargs}
        if weights := options.get("class_weight"):
            numbers = self._numbers(np.array(list(weights))).tolist()
            options["class_weight"] = dict(zip(numbers, weights.values(), strict=True))
        self._train(X, y, options)
        output = sample_output(self.model_, read_inputs(self.model_, X[:2]))
        loss = self.model_.loss_function
        self._logits = activation_of(output) != "softmax" and gives_logits(output, loss)
        self._independent = isinstance(loss, BinaryCrossentropy)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        outputs = self._outputs(X)
        if outputs.shape[1] == 1:
            outputs = np.hstack([np.full_like(outputs, 0 if self._logits else 0.5), outputs])
        return np.asarray(self.classes_[outputs.argmax(axis=1)])

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The probability of each of `classes_`, whether the model gives those or logits."""
        outputs = self._outputs(X)
        if self._logits:
            one_each = self._independent or outputs.shape[1] == 1
            outputs = (ops.sigmoid if one_each else ops.softmax)(ops.Tensor(outputs)).numpy()
        if outputs.shape[1] == 1:
            outputs = np.hstack([1 - outputs, outputs])
        if (outputs < 0).any():
            raise ValueError(
                "The model's outputs are neither probabilities nor logits.\n"
                'End it with activation="softmax", or train it with a cross-entropy loss.'
            )
        outputs = np.maximum(outputs, np.finfo(np.float64).tiny)
        return outputs / outputs.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def _numbers(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Each label's place in `classes_`."""
        labels = column_or_1d(labels)
        if (unknown := labels[~np.isin(labels, self.classes_)]).size:
            raise ValueError(
                f"The label {unknown[0]} is not among the classes that the model was built "
                f"for: {self.classes_.tolist()}."
            )
        return np.searchsorted(self.classes_, labels)

    def _table(self, y: NDArray[Any]) -> NDArray[Any]:
        one_hot = self._numbers(y)[:, None] == np.arange(len(self.classes_))
        return one_hot.astype(np.float32)  # type: ignore[no-any-return]

    def _targets(self, model: Model, X: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        units = sample_output(model, read_inputs(model, X[:2])).shape[-1]
        classes = len(self.classes_)
        if units != classes and (units, classes) != (1, 2):
            raise ValueError(
                f"y holds {classes} classes, but the model has {units} outputs.\n"
                "Pass a function of (X, y) whose model ends with Dense(y.shape[1])."
            )
        by_number = units == 1 or isinstance(model.loss_function, SparseCategoricalCrossentropy)
        return self._numbers(y) if by_number else self._table(y)


class SKLearnRegressor(MultiOutputMixin, RegressorMixin, _Estimator):  # type: ignore[misc]
    """A model that predicts numbers, as a scikit-learn estimator.

    The arguments are those of `SKLearnClassifier`. The model function is shown y with one column
    for each output.

    >>> import tinygrad_course as tg
    >>> model = tg.Sequential([tg.Dense(1)])
    >>> model.compile(tg.keras.optimizers.SGD(0.1), "mse")
    >>> regressor = SKLearnRegressor(model, fit_kwargs={"epochs": 100})
    >>> regressor.fit([[-1.0], [1.0]], [1.0, 5.0]).predict([[2.0]]).round(2).tolist()
    [7.0]
    """

    def fit(self, X: Any, y: Any, **kwargs: Any) -> SKLearnRegressor:
        """Train a new model. `kwargs` go to `model.fit`, over `fit_kwargs`."""
        X, y = validate_data(
            self, X, y, reset=self._start(), allow_nd=True, multi_output=True, y_numeric=True
        )
        self._flat = y.ndim == 1
        self._train(X, y, kwargs)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The model's output for each row, shaped as y was."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat else outputs
