import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_course as tg
from tinygrad_course.keras import Input, Model, Sequential, activations, backend, layers, models
from tinygrad_course.keras.layers import Dense

X = np.random.default_rng(0).normal(size=(5, 3)).astype("f4")


def two_towers():
    tower = Sequential([Dense(4, "relu"), layers.Dropout(0.1), Dense(2)], name="tower")
    a, b = Input((3,), name="a"), Input((3,), name="b")
    left, right = tower(a), np.tanh(tower(b))[:, ::-1] * 2
    return Model([a, b], layers.Dot(axes=1, name="dot")([left, right]), name="pair")


class Subclass(Model):
    def __init__(self, units=4):
        super().__init__()
        self.hidden, self.last = Dense(units, "relu"), Dense(1)

    def call(self, x):
        return self.last(self.hidden(x))


@pytest.mark.parametrize(
    "start",
    [
        lambda: [Input(shape=(3,)), Dense(4, "relu")],
        lambda: [Input(shape=3), Dense(4, "relu")],
        lambda: [layers.InputLayer((3,)), Dense(4, "relu")],
        lambda: [layers.InputLayer(input_shape=(3,)), Dense(4, "relu")],
        lambda: [Dense(4, "relu", input_dim=3)],
        lambda: [Dense(4, "relu", input_shape=[3])],
    ],
)
def test_every_way_to_state_the_input(start):
    model = Sequential(start())
    model.add(Dense(1))
    assert model.input.shape.as_list() == [None, 3]
    assert [layer.output.shape.as_list() for layer in model.layers] == [[None, 4], [None, 1]]
    assert model.layers[0].activation == activations.relu
    w1, b1, w2, b2 = model.get_weights()
    assert_allclose(model(X), np.maximum(X @ w1 + b1, 0) @ w2 + b2, rtol=1e-5)


@pytest.mark.parametrize("make", [lambda: Sequential([Dense(4), Dense(1)]), Subclass])
def test_a_model_without_an_input_is_built_by_data_and_only_once(make):
    model = make()
    assert (model.get_weights(), model.input_shapes, model.input_dtypes) == ([], None, None)
    before = model(X)
    model.build(input_shape=(None, 3))
    assert_array_equal(model(X), before)
    assert (model.input_shapes, model.input_dtypes) == ([(None, 3)], ["float32"])
    assert model.layers[0].output.shape == (None, 4)
    assert model.count_params() == 21


def test_a_shared_tower_has_one_set_of_weights_and_serves_a_second_model():
    model = two_towers()
    tower = model.get_layer("tower")
    assert len(model.weights) == 4
    expected = (tower(X) * np.tanh(tower(-X).numpy())[:, ::-1] * 2).sum(1, keepdims=True)
    assert_allclose(model([X, -X]), expected, rtol=1e-5)
    assert_array_equal(model({"b": -X, "a": X}), model((X, -X)))
    x = Input((3,))
    assert_array_equal(Model(x, tower(x))(X), tower(X))


def test_a_model_can_be_cut_at_any_layer():
    model = Sequential([Input((3,)), Dense(4), Dense(2), Dense(1)])
    middle = model.layers[0].output
    front, back = Model(model.inputs, middle), Model(middle, model.output)
    assert_array_equal(back(front(X)), model(X))
    assert back.layers == model.layers[1:]
    every = Model(model.input, [layer.output for layer in model.layers])
    assert [a.shape for a in every(X)] == [(5, 4), (5, 2), (5, 1)]
    assert model.pop().units == 1
    assert model(X).shape == (5, 2)
    assert len(model.weights) == 4


def test_a_variable_used_on_a_symbolic_tensor_is_trained():
    x, gain = Input((3,)), tg.Variable(2.0, dtype="float32")
    assert Model(x, x * gain).trainable_weights[0] is gain


@pytest.mark.parametrize("form", [list, np.array, tg.Tensor])
def test_one_feature_may_be_flat(form):
    model = Sequential([Input((1,)), Dense(2)])
    assert_array_equal(model(form(X[:, 0])), model(X[:, :1]))


def test_a_subclass_that_builds_its_own_graph_is_cloned_by_its_constructor():
    class Chain(Sequential):
        def __init__(self, units):
            super().__init__([Input((3,)), Dense(units)])

    class Wired(Model):
        def __init__(self, units):
            x = Input((3,))
            super().__init__(x, Dense(units)(x))

    assert [models.clone_model(kind(7)).output_shape for kind in (Chain, Wired)] == [(None, 7)] * 2


def test_a_direct_call_matches_a_tables_columns_by_name():
    table = pytest.importorskip("pandas").DataFrame(X, columns=["a", "b", "c"])
    scaler, model = layers.Normalization(), Sequential([Dense(1)])
    scaler.adapt(table)
    model.compile("sgd", "mse")
    model.fit(table, X[:, 0] + 1, verbose=0)
    for layer in (scaler, model):
        assert_allclose(layer(table[["c", "a", "b"]]), layer(X), rtol=1e-5)
        with pytest.raises(ValueError, match="lacks.*'b'"):
            layer(table.rename(columns={"b": "z"}))


def test_layers_come_deepest_first():
    a, b = Input((3,), name="a"), Input((3,), name="b")
    deep = Dense(2, name="b2")(Dense(2, name="b1")(b))
    model = Model([a, b], layers.Add(name="add")([Dense(2, name="a1")(a), deep]))
    assert [layer.name for layer in model.layers] == ["b", "a", "b1", "a1", "b2", "add"]


def deep_functional(depth=400):
    x = start = Input((3,))
    for _ in range(depth):
        x = Dense(3)(x)
    return Model(start, x)


MODELS = {
    "sequential": lambda: (Sequential([Dense(3) for _ in range(400)]), X),
    "functional": lambda: (deep_functional(), X),
    "towers": lambda: (two_towers(), [X, -X]),
    "subclass": lambda: (Subclass(7), X),
}


@pytest.mark.parametrize("kind", MODELS)
def test_copies_are_equal_and_separate(kind):
    model, x = MODELS[kind]()
    expected = model(x)
    clone = models.clone_model(model)
    assert (clone(x) != expected).any()
    clone.set_weights(model.get_weights())
    copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model)), clone]
    model.set_weights([0 * w for w in model.get_weights()])
    for other in copies:
        assert_array_equal(other(x), expected)
        if other.graph:
            assert_array_equal(Model(other.input, other.layers[-1].output)(x), expected)


@pytest.mark.parametrize("kind", MODELS)
def test_a_dropped_model_is_freed_without_the_collector(kind):
    gc.disable()
    try:
        model, x = MODELS[kind]()
        model(x, training=True)
        references = [weakref.ref(model), weakref.ref(model.weights[0])]
        del model
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_building_runs_each_layer_a_fixed_number_of_times():
    runs = []
    model = Sequential([Input((3,)), layers.Lambda(lambda x: runs.append(1) or x)])
    before = len(runs)
    for _ in range(100):
        model.add(Dense(3))
    assert len(runs) == before


def test_new_names_avoid_those_of_a_loaded_model():
    backend.clear_session()
    names = [Dense(1).name, Dense(1, name="dense_5").name, Dense(1).name, layers.ReLU().name]
    assert names == ["dense", "dense_5", "dense_6", "re_lu"]


def test_summary(capsys):
    model = Sequential(
        [Input((400,)), Dense(25, name="隐藏层"), layers.BatchNormalization(name="bn")], name="m"
    )
    model.summary()
    assert capsys.readouterr().out.splitlines() == [
        'Model: "m"',
        "--------------------------------------------------",
        "Layer (type)               Output Shape    Param #",
        "--------------------------------------------------",
        "隐藏层 (Dense)             (None, 25)       10,025",
        "bn (BatchNormalization)    (None, 25)          100",
        "--------------------------------------------------",
        "Total params: 10,125",
        "Trainable params: 10,075",
        "Non-trainable params: 50",
    ]


def test_summary_of_branches_and_of_an_unbuilt_model():
    lines = []
    two_towers().summary(print_fn=lines.append, expand_nested=True, show_trainable=True)
    row = next(number for number, line in enumerate(lines) if line.startswith("tower"))
    assert (lines[row].split()[-2:], lines[row + 1].split()) == (["a", "yes"], ["b"])
    assert any(line.startswith("  dropout") for line in lines)
    Sequential([Dense(1)]).summary(print_fn=lines.append)
    assert "No weights yet" in lines[-1]


def test_plot_model_saves_the_structure(tmp_path):
    picture = tg.keras.utils.plot_model(two_towers(), to_file=tmp_path / "model.dot")
    assert (tmp_path / "model.dot").read_text(encoding="utf-8") == picture.source
    assert "Dot" in picture.source


def test_freezing_counts_from_the_next_fit():
    model = Sequential([Input((3,)), Dense(4), Dense(1)])
    model.compile("sgd", "mse")
    model.fit(X, X[:, 0], verbose=0)
    model.layers[0].trainable = False
    before = model.get_weights()
    model.fit(X, X[:, 0], verbose=0)
    moved = [(a != b).any() for a, b in zip(before, model.get_weights(), strict=True)]
    assert moved == [False, False, True, True]


def unused_input():
    a, b = Input((3,)), Input((3,), name="b")
    return Model([a, b], Dense(1)(a))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Sequential().get_wieghts, "Did you mean 'get_weights'"),
        (lambda: Sequential(Dense(1), Dense(2)), "one list"),
        (lambda: Sequential([Dense]), r"Dense\(...\)"),
        (lambda: Sequential([Dense(1), "relu"]), "Activation"),
        (lambda: Sequential([Dense(1), Input((2,))]), "must come first"),
        (lambda: Sequential([Dense(1, name="a"), Dense(1, name="a")]), "called 'a'"),
        (lambda: Sequential([Dense(1)]).count_params(), "Input"),
        (lambda: Sequential([Dense(1)])(X[0]), "one row per example"),
        (lambda: Sequential([Input((3,)), Dense(1)])(X[0]), "batch of one"),
        (lambda: Sequential([Input((3,)), Dense(1)])(X.T), r"X\.T"),
        (lambda: Sequential([Input((3,)), Dense(1)]).build((None, 4)), r"\(None, 3\)"),
        (lambda: Model([Dense(1)]), "Sequential"),
        (lambda: Model(Input((3,)), Dense(1)), "symbolic"),
        (lambda: Model(Input((3,)), Dense(1)(Input((3,), name="z"))), "'z'.*not among"),
        (lambda: Input((4,)) + Input((5,)), r"'add.*\(None, 4\), \(None, 5\)"),
        (unused_input, "does not depend on the input 'b'"),
        (lambda: two_towers()(X), "takes 2 input"),
        (lambda: two_towers()(tg.Tensor(X)), "takes 2 input"),
        (lambda: setattr(Subclass(), "layers", []), "another name"),
        (lambda: Subclass().add_loss(tg.Tensor(1.0)), "inside a layer's call"),
        (lambda: Sequential().comile, "Did you mean 'compile'"),
        (lambda: two_towers().get_layer("towr"), "Did you mean 'tower'"),
        (lambda: Model()(X), "needs a method call"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((TypeError, ValueError, AttributeError, NotImplementedError), match=message):
        mistake()
