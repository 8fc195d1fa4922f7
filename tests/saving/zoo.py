"""Small models that between them use all that a file can hold. Any Keras can build them."""

import numpy as np

_rng = np.random.default_rng(0)
X = _rng.normal(size=(24, 3)).astype("float32")
Z = _rng.normal(size=(24, 2)).astype("float32")
Y = (X[:, 0] > 0).astype("float32")


def inputs_for(name):
    return [X, Z] if name in ("towers", "formula") else X


def plain(keras, tf):
    layers = keras.layers
    model = keras.Sequential([layers.Dense(4, activation="relu"), layers.Dense(1)])
    model.compile("adam", "mse", metrics=["mae"])
    return model


def stack(keras, tf, rate=0.0):
    layers = keras.layers
    scaler = layers.Normalization()
    scaler.adapt(X * 2 + 1)
    inner = keras.Sequential(
        [layers.BatchNormalization(), layers.Dense(2), layers.Activation("tanh"), layers.Flatten()]
    )
    model = keras.Sequential(
        [
            keras.Input((3,)),
            scaler,
            layers.Dense(4, activation="tanh", kernel_regularizer=keras.regularizers.L2(0.01)),
            layers.Dropout(rate),
            layers.Dense(4, trainable=False, use_bias=False, kernel_initializer="he_normal"),
            layers.LeakyReLU(0.1),
            inner,
            layers.Dense(1),
        ]
    )
    model.compile(
        keras.optimizers.Adam(0.01, amsgrad=True),
        keras.losses.BinaryCrossentropy(from_logits=True),
        metrics=["accuracy", keras.metrics.MeanAbsoluteError()],
    )
    return model


def scaled(keras, tf):
    scaler = keras.layers.Normalization()
    scaler.adapt(X * 2 + 1)
    model = keras.Sequential([scaler, keras.layers.Dense(1, activation="sigmoid")])
    model.compile("sgd", "binary_crossentropy")
    return model


def towers(keras, tf):
    layers = keras.layers
    tower = keras.Sequential([layers.Dense(3, activation="tanh"), layers.Dense(3)], name="tower")
    user, item = keras.Input((3,)), keras.Input((2,))
    u = tf.linalg.l2_normalize(tower(user), axis=1)
    v = tf.linalg.l2_normalize(tower(layers.Dense(3)(item)), axis=1)
    model = keras.Model([user, item], layers.Dot(axes=1)([u, v]))
    model.compile(
        keras.optimizers.RMSprop(0.01, momentum=0.5, centered=True), keras.losses.MeanSquaredError()
    )
    return model


def formula(keras, tf):
    a, b = keras.Input((3,)), keras.Input((2,))
    h = keras.layers.Dense(3)(a)
    g = keras.layers.Dense(3)(b)
    total = tf.reduce_sum(tf.exp(h / 4.0) * 2.0 - g, axis=1, keepdims=True)
    model = keras.Model([a, b], keras.layers.Dense(1)(total + (1.0 - g[:, :2])))
    schedule = keras.optimizers.schedules.ExponentialDecay(0.005, 3, 0.5)
    model.compile(keras.optimizers.SGD(schedule, momentum=0.9, nesterov=True), "mean_squared_error")
    return model


def nested(keras, tf):
    layers = keras.layers
    x = keras.Input((3,))
    block = keras.Model(x, layers.Dense(3, activation="tanh")(x))
    x = keras.Input((6,))
    head = keras.Model(x, layers.Dense(2, activation="softmax")(x))
    x = keras.Input((3,))
    model = keras.Model(x, head(layers.Concatenate()([layers.Add()([block(block(x)), x]), x])))
    model.compile("sgd", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def deep(keras, tf):
    """Over ten layers of one shape, where sorting names as text would swap weights silently."""
    hidden = [keras.layers.Dense(3, activation="tanh") for _ in range(11)]
    model = keras.Sequential([keras.Input((3,)), *hidden, keras.layers.Dense(1)])
    model.compile("rmsprop", "mean_absolute_error")
    return model


MODELS = {make.__name__: make for make in (plain, scaled, stack, towers, formula, nested, deep)}


def train(model, name):
    """Three steps that are the same in every framework."""
    model.fit(inputs_for(name), Y, batch_size=8, shuffle=False, verbose=0)


def predict(model, name):
    return model.predict(inputs_for(name), verbose=0)


def keras_3_functions(keras):
    """Keras 3 refuses `tf.` functions on symbolic tensors. These are its own, by those names."""
    from types import SimpleNamespace

    linalg = SimpleNamespace(l2_normalize=keras.ops.normalize)
    return SimpleNamespace(linalg=linalg, reduce_sum=keras.ops.sum, exp=keras.ops.exp)
