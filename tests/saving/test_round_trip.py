"""What is saved comes back, and goes on exactly as if it had never stopped."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_course as tg
import tinygrad_course.tensorflow as tf
from tests.saving import zoo
from tests.saving.helpers import assert_same_weights, ours, trained
from tests.saving.zoo import X, Y
from tinygrad_course import keras
from tinygrad_course.keras import layers
from tinygrad_course.keras.models import load_model


@pytest.fixture(params=["model.keras", "model.h5"])
def reload(request, tmp_path):
    def through_a_file(model, **options):
        model.save(tmp_path / request.param)
        return load_model(tmp_path / request.param, **options)

    return through_a_file


def go_on(model, x=X):
    return model.fit(x, Y, batch_size=5, epochs=2, verbose=0).history


def assert_goes_on_alike(model, twin, x=X):
    np.testing.assert_array_equal(twin.predict(x), model.predict(x), strict=True)
    assert go_on(twin, x) == go_on(model, x)
    assert_same_weights(twin, model.get_weights())


def make(name):
    return ours(name, rate=0.3) if name == "stack" else ours(name)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_resumed_run_equals_the_uninterrupted_one(name, reload):
    x = zoo.inputs_for(name)
    whole = make(name)
    whole.fit(x, Y, batch_size=5, epochs=4, verbose=0)

    tg.set_seed(0)
    half = make(name)
    go_on(half, x)
    tg.set_seed(99)
    resumed = reload(half)
    go_on(resumed, x)
    assert_same_weights(resumed, whole.get_weights())
    assert [layer.name for layer in resumed.layers] == [layer.name for layer in half.layers]


@pytest.mark.parametrize("name", zoo.MODELS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_or_a_pickle_goes_on_alike_and_shares_nothing(name, duplicate):
    model, x = make(name), zoo.inputs_for(name)
    go_on(model, x)
    assert_goes_on_alike(model, duplicate(model), x)


def test_the_weights_file_resumes_a_model_built_in_code(tmp_path):
    model, twin = make("stack"), make("stack")
    go_on(model)
    model.save_weights(tmp_path / "run.weights.h5")
    twin.load_weights(tmp_path / "run.weights.h5")
    assert_goes_on_alike(model, twin)


@pytest.mark.parametrize("file", ["m.keras", "m.h5"])
@pytest.mark.parametrize("name", ["stack", "towers", "deep"])
def test_load_weights_reads_a_whole_model_too(name, file, tmp_path):
    model, twin = trained(name), ours(name)
    model.save(tmp_path / file)
    twin.load_weights(tmp_path / file)
    assert_same_weights(twin, model.get_weights())


def test_weights_alone_under_keras_2s_name(tmp_path):
    model, twin = trained("stack"), ours("stack")
    model.save_weights(tmp_path / "weights.h5")
    twin.load_weights(tmp_path / "weights.h5")
    assert_same_weights(twin, model.get_weights())


def test_an_adapted_layer_in_a_model_that_is_not_built(reload):
    scaler = layers.Normalization()
    scaler.adapt(X)
    twin = reload(keras.Sequential([scaler, layers.Dense(1)]))
    assert_same_weights(twin.layers[0], scaler.get_weights())


def test_load_weights_respects_a_new_choice_of_optimizer(tmp_path):
    model = trained("deep")  # RMSprop's state has the shapes of SGD's
    model.save_weights(tmp_path / "m.weights.h5")
    model.compile(keras.optimizers.SGD(momentum=0.9), "mse")
    model.load_weights(tmp_path / "m.weights.h5")
    assert model.optimizer.iterations.item() == 0
    model.compile(keras.optimizers.RMSprop(1e-5), "mse")
    model.load_weights(tmp_path / "m.weights.h5")
    assert (model.optimizer.iterations.item(), model.optimizer.learning_rate.item()) == (3, 1e-5)


@pytest.mark.parametrize("options", [{"run_eagerly": True}, {"jit_compile": False}])
def test_the_back_end_and_a_changed_rate_are_kept(options, reload):
    model = ours("plain")
    model.compile("adamw", keras.losses.MSE, metrics=[keras.metrics.mae], **options)
    go_on(model)
    model.optimizer.learning_rate = 0.1 / 3
    twin = reload(model)
    assert twin.optimizer.learning_rate.item() == 0.1 / 3
    assert_goes_on_alike(model, twin)
    assert twin.history.params["backend"] == model.history.params["backend"]


def test_float64_is_kept_whatever_the_default_is_by_then(reload):
    keras.backend.set_floatx("float64")
    model = make("stack")
    go_on(model)
    keras.backend.set_floatx("float32")
    assert_goes_on_alike(model, reload(model))


def test_a_frozen_layer_keeps_its_averages_for_when_it_is_unfrozen(reload):
    model = ours("plain")
    go_on(model)
    model.layers[0].trainable = False
    model.layers[1].kernel.trainable = False
    twin = reload(model)
    assert len(twin.trainable_weights) == 1
    assert_goes_on_alike(model, twin)
    model.trainable = twin.trainable = True
    assert_goes_on_alike(model, twin)


def test_saving_and_loading_draw_no_random_numbers(reload):
    model = make("stack")
    tg.set_seed(5)
    reload(model)
    assert tg.autodiff.generator().random() == np.random.default_rng(5).random()


def test_models_that_are_not_built_or_not_compiled(reload, tmp_path):
    twin = reload(ours("plain"))
    assert not twin.built
    go_on(twin)
    assert reload(twin, compile=False).optimizer is None
    twin.save(tmp_path / "bare.keras", include_optimizer=False)
    assert load_model(tmp_path / "bare.keras").optimizer is None


def test_columns_are_still_matched_by_name(reload):
    table = pytest.importorskip("pandas").DataFrame(X, columns=["a", "größe", "c"])
    model = ours("plain")
    go_on(model, table)
    np.testing.assert_array_equal(reload(model).predict(table.iloc[:, ::-1]), model.predict(table))


def test_names_come_back_as_typed(reload):
    names = ["w<b & c", r"\nabla", "dense:0", "隐藏层", "a/b", "..", "top_level_model_weights"]
    model = keras.Sequential([keras.Input((3,)), *(layers.Dense(3, name=name) for name in names)])
    twin = reload(model)
    assert [layer.name for layer in twin.layers] == names
    assert_same_weights(twin, model.get_weights())


def test_a_layer_shared_across_inner_models_stays_one_layer(reload):
    shared = layers.Dense(3, activation="tanh")
    inner = keras.Sequential([shared, layers.Dropout(0.2), shared])
    x = keras.Input((3,))
    model = keras.Model(x, layers.Dense(1)(shared(inner(x))))
    model.compile("adam", "mse")
    go_on(model)
    twin = reload(model)
    assert len(twin.weights) == 4
    assert_goes_on_alike(model, twin)


def test_a_model_cut_out_of_another_with_named_outputs(reload):
    whole = trained("deep")
    ends = {"near": whole.layers[5].output, "far": whole.output}
    part = keras.Model(whole.layers[2].output, ends)
    found, wanted = reload(part)(X), part(X)
    for name in ends:
        np.testing.assert_array_equal(found[name].numpy(), wanted[name].numpy())


@pytest.mark.parametrize("training", [True, False])
def test_a_call_keeps_its_training_flag(training, reload):
    x = keras.Input((3,))
    model = keras.Model(x, layers.Dense(1)(layers.Dropout(0.5)(x, training=training)))
    model.compile("sgd", "mse")
    go_on(model)
    assert_goes_on_alike(model, reload(model))


FORMULAS = {
    "arithmetic": lambda x: -(x**2) / 3 + 2**x - abs(x) * np.float32(2) + x // 0.3,
    "constants": lambda x: (x * np.array([1.0, 2.0, 3.0])) @ np.ones((3, 2), "float32"),
    "elementwise": lambda x: tg.log1p(tg.sqrt(tg.square(tg.sin(x)))) + tg.tanh(tg.cos(x)),
    "choices": lambda x: tg.where((x > 0) & ~(x >= 1), tg.maximum(x, 0.5), tg.clip(x, -1, 1)),
    "reductions": lambda x: tg.mean(x, 1) + tg.max(x, axis=1) + tg.std(x, -1) + tg.logsumexp(x, 1),
    "indexing": lambda x: x[..., ::-1][:, None, 1:][:, 0],
    "shapes": lambda x: tg.reshape(tg.transpose(tg.stack([x, x], 1), (0, 2, 1)), (-1, 6)),
    "joining": lambda x: tg.concatenate([tg.softmax(x), tg.sigmoid(x), tg.relu(x)], axis=1),
    "activations": lambda x: keras.activations.relu(keras.activations.elu(x), 0.1, max_value=1),
    "in layers": lambda x: layers.Lambda(tf.nn.softmax)(layers.Activation(tg.sin)(x)),
    "casting": lambda x: tf.cast(x > 0, tf.float32) + tg.stop_gradient(x),
    "tensorflow": lambda x: tf.nn.softmax(tf.math.sigmoid(x)) * tf.reduce_mean(x, 1, keepdims=True),
}


@pytest.mark.parametrize("formula", [*FORMULAS.values(), lambda x: x[:, [2, 0]]])
def test_functions_of_symbolic_tensors(formula, reload):
    x = keras.Input((3,))
    model = keras.Model(x, formula(x))
    np.testing.assert_array_equal(reload(reload(model))(X).numpy(), model(X).numpy(), strict=True)


def test_every_kind_of_layer(reload):
    ids, x = keras.Input((2,), dtype="int32"), keras.Input((3,))
    rows = layers.Embedding(5, 3, embeddings_initializer="orthogonal")(ids)
    a = layers.Reshape((3,))(layers.Dot((1, 1))([rows, layers.Dense(2)(x)]))
    b = layers.Normalization(mean=[1, 2, 3], variance=2.0)(x)
    b = layers.Dense(3, layers.LeakyReLU(), activity_regularizer="l1")(b)
    merges = [layers.Subtract, layers.Multiply, layers.Average, layers.Maximum, layers.Minimum]
    joined = layers.Concatenate()([kind()([a, b]) for kind in merges])
    joined = layers.Softmax()(layers.ReLU(2.0)(layers.UnitNormalization()(joined)))
    model = keras.Model([ids, x], layers.Dense(1)(joined))
    model.compile("adam", keras.losses.Huber(0.5))
    data = [np.arange(48).reshape(24, 2) % 5, X]
    go_on(model, data)
    assert_goes_on_alike(model, reload(model), data)


def test_a_hundred_layers_as_a_graph(reload):
    x = h = keras.Input((3,))
    for _ in range(100):
        h = h + layers.Dense(3, activation="tanh")(h)
    model = keras.Model(x, h)
    for twin in reload(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(twin(X).numpy(), model(X).numpy())


@pytest.mark.parametrize("suffix", [".keras", ".h5", ".weights.h5"])
def test_a_checkpoint_resumes_the_run_from_its_epoch(suffix, tmp_path):
    only_weights = suffix == ".weights.h5"
    pattern = str(tmp_path / "run" / ("{epoch:02d}" + suffix))
    checkpoint = keras.callbacks.ModelCheckpoint(pattern, save_weights_only=only_weights)
    model = make("stack")
    model.fit(X, Y, batch_size=5, epochs=4, verbose=0, callbacks=[checkpoint])
    assert len(list((tmp_path / "run").iterdir())) == 4

    if only_weights:
        resumed = make("stack")
        resumed.load_weights(pattern.format(epoch=2))
    else:
        resumed = load_model(pattern.format(epoch=2))
    resumed.fit(X, Y, batch_size=5, epochs=4, initial_epoch=2, verbose=0)
    assert_same_weights(resumed, model.get_weights())


def test_a_checkpoint_keeps_the_best_epoch(tmp_path):
    model = ours("plain")
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True)
    ruin = keras.callbacks.LearningRateScheduler(lambda epoch, _: 0.05 if epoch < 4 else 3.0)
    history = model.fit(
        X, Y, epochs=6, verbose=0, validation_data=(X, Y), callbacks=[ruin, checkpoint]
    ).history
    best = load_model(tmp_path / "best.keras").evaluate(X, Y, verbose=0)[0]
    assert best == pytest.approx(min(history["val_loss"]))
    assert best < history["val_loss"][-1]
