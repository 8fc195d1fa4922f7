"""Layers that users write themselves."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_course as tg
from tinygrad_course.keras import Input, Layer, Model, Sequential, layers, regularizers


class Scale(Layer):
    def __init__(self, start=1.0, **kwargs):
        super().__init__(**kwargs)
        self.start = start

    def build(self, input_shape):
        super().build(input_shape)
        start = tg.keras.initializers.Constant(self.start)
        self.factor = self.add_weight(shape=(input_shape[-1],), initializer=start, regularizer="l2")

    def call(self, inputs):
        return inputs * self.factor


class Block(Layer):
    def __init__(self):
        super().__init__()
        self.calls = tg.Variable(0, trainable=False)
        self.gain = tg.Variable(2.0, dtype="float32")
        self.stack = []
        self.stack.append(layers.Dense(3))
        self.named = {"drop": layers.Dropout(0.5), "again": self.stack[0]}

    def call(self, x):
        self.calls.assign_add(1)
        return self.named["drop"](self.stack[0](x)) * self.gain


class Penalised(Layer):
    def call(self, inputs, training=False):
        if training:
            self.add_loss(tg.sum(inputs))
        return inputs


def test_build_runs_once_and_keeps_the_weights():
    layer = Scale(3.0)
    assert layer.get_weights() == []
    layer.build((None, 2))
    factor = layer.factor
    layer.build((None, 2))
    assert layer([[1, 2.0]]).numpy().tolist() == [[3, 6]]
    assert layer.factor is factor
    assert layer.losses[0].item() == pytest.approx(0.18)


def test_weights_are_found_in_attributes_lists_and_dicts_once_each():
    block = Block()
    block(np.ones((1, 2)))
    assert [w.shape for w in block.weights] == [(), (), (2, 3), (3,)]
    assert [w.shape for w in block.trainable_variables] == [(), (2, 3), (3,)]
    assert block.non_trainable_weights[0] is block.calls
    assert len(block.sublayers()) == 3


def test_build_by_hand_reaches_sublayers_and_leaves_state_alone():
    block = Block()
    block.build((None, 2))
    assert block.count_params() == 11
    assert block.calls.item() == 0


def test_sublayers_inherit_the_training_flag():
    block, x = Block(), np.ones((50, 2))
    assert (block(x, training=True).numpy() == 0).any()
    assert (block(x).numpy() != 0).all()
    assert (layers.Dropout(0.5)(x, True).numpy() == 0).any()


def test_freezing_reaches_every_sublayer_and_can_be_undone():
    inner = Sequential([layers.Dense(2)], trainable=False)
    model = Sequential([Input((2,)), inner, layers.Dense(1)])
    assert len(model.trainable_weights) == 2
    model.trainable = False
    assert model.trainable_weights == []
    inner.trainable = True
    assert [w.shape for w in model.trainable_weights] == [(2, 2), (2,)]


def test_added_losses_are_those_of_the_latest_call():
    model = Sequential([Input((2,)), Penalised(), Penalised()])
    assert model.losses == []
    for _ in range(2):
        model(np.ones((3, 2)), training=True)
    assert [loss.item() for loss in model.losses] == [6, 6]
    assert copy.deepcopy(model).losses == []
    model(np.ones((3, 2)))
    assert model.losses == []


def test_activity_regularizer_is_a_mean_over_examples():
    layer = layers.Activation("linear", activity_regularizer=regularizers.L1(0.5))
    layer(np.ones((4, 3)))
    assert [loss.item() for loss in layer.losses] == [1.5]


def test_a_call_sets_no_attribute():
    model = Sequential([Input((2,)), Block(), layers.BatchNormalization(), Penalised()])
    before = Layer.last_edit
    model(np.ones((3, 2)), training=True)
    assert Layer.last_edit == before


def test_config_of_a_subclass_is_what_its_constructor_was_given():
    config = Scale(4.0, name="s").get_config()
    assert config == {"start": 4.0, "name": "s", "trainable": True, "dtype": "float32"}
    assert Scale.from_config(config).start == 4.0
    assert Block().get_config() == {}
    assert pickle.loads(pickle.dumps(layers.Add(name="sum"))).get_config()["name"] == "sum"


def test_a_failed_build_leaves_no_weights_behind():
    class Fussy(Layer):
        def build(self, input_shape):
            self.w = self.add_weight(shape=(input_shape[-1],))
            assert input_shape[-1] == 2

    layer = Fussy()
    with pytest.raises(AssertionError):
        layer.build((None, 3))
    layer.build((None, 2))
    assert [w.shape for w in layer.weights] == [(2,)]


def test_forgetting_the_base_constructor_is_named():
    class Forgetful(Model):
        def __init__(self):
            self.dense = layers.Dense(1)

    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        Forgetful()(np.ones((1, 2)))


def test_a_layer_made_afresh_in_every_call_is_refused_but_one_that_is_kept_is_not():
    class Lazy(Model):
        dense = None

        def call(self, x):
            self.dense = self.dense or layers.Dense(1)
            return layers.ReLU()(self.dense(x))

    class Forgetful(Model):
        def call(self, x):
            return Sequential([layers.Dense(1)])(x)

    assert Lazy()(np.ones((3, 2))).shape == (3, 1)
    with pytest.raises(ValueError, match="new Sequential layer each time"):
        Forgetful()(np.ones((3, 2)))
    with pytest.raises(ValueError, match="new Dense layer each time"):
        layers.Lambda(lambda x: layers.Dense(1)(x))(Input((2,)))


def test_a_call_that_leaves_the_graph_is_refused():
    with pytest.raises(TypeError, match="not a Tensor"):
        layers.Lambda(lambda x: x.numpy())(Input((2,)))
