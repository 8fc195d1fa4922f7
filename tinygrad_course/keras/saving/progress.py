"""How far training has come: the optimizer's state, and our notes on all else that it goes by.

The notes are JSON in one attribute of the HDF5 file, where Keras does not look. They hold what
its format has no place for, so that a resumed run takes exactly the steps that it would have.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Variable
from tinygrad_course.keras.layers import Dropout
from tinygrad_course.keras.models import Model
from tinygrad_course.keras.optimizers import Optimizer
from tinygrad_course.keras.optimizers.base import check_learning_rate
from tinygrad_course.keras.saving import weights
from tinygrad_course.keras.saving.hdf5 import Contents, Store
from tinygrad_course.keras.saving.limits import FileError

NOTES = "tinygrad_course"
FORMAT = 1  # raise it when an older release would misread the notes, and keep reading the old

_NAME_LISTS = ("column_names", "target_names")
Change = Callable[[], object]  # checked beforehand, so that a load changes everything or nothing


def take_notes(model: Model, with_training: bool) -> dict[str, Any]:
    """What Keras's format leaves out."""
    notes: dict[str, Any] = {"format": FORMAT, "layers": {}}
    for path, layer in weights.walk(model).items():
        note = {name: vars(layer)[name] for name in _NAME_LISTS if vars(layer).get(name)}
        note["trainable"] = layer.trainable
        note["trainable_weights"] = [weight.trainable for weight in weights.as_made(layer)]
        if isinstance(layer, Dropout):
            note["seed_state"] = layer.seed_state.item()
        notes["layers"][path] = note
    if model.shuffler is not None:
        notes["shuffler"] = model.shuffler.bit_generator.state
    if with_training and model.optimizer is not None:
        notes["optimizer"] = type(model.optimizer).__name__
        notes["jit_compile"] = model.compile_config["jit_compile"]
    return notes


def read_notes(store: Store) -> dict[str, Any]:
    """The notes in a file; none if Keras wrote it."""
    notes: dict[str, Any] = store.json(NOTES) or {"format": FORMAT, "layers": {}}
    if notes["format"] > FORMAT:
        raise FileError(
            f"It is in format {notes['format']}, from a later release; this one reads up to "
            f"{FORMAT}.\nUpgrade tinygrad_course."
        )
    return notes


def restore_settings(model: Model, notes: dict[str, Any]) -> None:
    """Freeze what was frozen in a model that has just been rebuilt, and choose its back end."""
    for path, layer in weights.walk(model).items():
        if note := notes["layers"].get(path):
            layer._trainable = bool(note["trainable"])
            for weight, flag in zip(
                weights.as_made(layer), note["trainable_weights"], strict=False
            ):
                weight.trainable = bool(flag)
    if model.compile_config is not None and "jit_compile" in notes:
        model.compile(**{**model.compile_config, "jit_compile": notes["jit_compile"]})


def noted_changes(model: Model, notes: dict[str, Any], with_names: bool) -> list[Change]:
    """Put the shuffles and the dropout where they had got to, and bring back column names."""
    changes: list[Change] = []
    for path, layer in weights.walk(model).items():
        note = notes["layers"].get(path, {})
        if isinstance(layer, Dropout) and "seed_state" in note:
            changes.append(partial(layer.seed_state.assign, np.int64(note["seed_state"])))
        for name in _NAME_LISTS if with_names else ():
            if name in note:
                changes.append(partial(setattr, layer, name, list(note[name])))
    if "shuffler" in notes:
        shuffler = np.random.default_rng(0)
        shuffler.bit_generator.state = notes["shuffler"]
        changes.append(partial(setattr, model, "shuffler", shuffler))
    return changes


Slot = tuple[Variable, str]  # a weight, and the name of one array that an optimizer keeps for it


def _slots(optimizer: Optimizer, trained: list[Variable], by_name: bool = False) -> list[Slot]:
    """In Keras's order. Before 2.11 that was `by_name`: all of Adam's m, then all of its v."""
    groups = optimizer.slots()
    groups = [(name,) for group in groups for name in group] if by_name else groups
    return [(weight, name) for group in groups for weight in trained for name in group]


def _frozen_slots(model: Model) -> dict[str, Slot]:
    """Keras keeps nothing for a frozen weight. We do, since it may be unfrozen again."""
    trained = {id(weight) for weight in model.trainable_weights}
    every = (weight for layer in weights.walk(model).values() for weight in weights.as_made(layer))
    return {
        f"{NOTES}/{number}/{name}": (weight, name)
        for number, weight in enumerate(every)
        if id(weight) not in trained
        for _, name in _slots(model.optimizer, [weight])
    }


def lay_out_optimizer(model: Model) -> Contents:
    """The arrays, and the attributes of the groups, that hold the optimizer's state.

    An `.h5` file gets this layout too. Keras 3 cannot train a model in which it has found the
    older one, "optimizer_weights".
    """
    optimizer = model.optimizer
    values = [optimizer.iterations.numpy()]
    if optimizer.schedule is None:
        values.append(optimizer.learning_rate.numpy())
    for weight, name in _slots(optimizer, model.trainable_weights):
        slot = optimizer.state.get(weight, {}).get(name)
        values.append(np.zeros(weight.shape, weight.dtype) if slot is None else slot.numpy())
    group = "optimizer/vars"
    arrays = {f"{group}/{number}": value for number, value in enumerate(values)}
    for path, (weight, name) in _frozen_slots(model).items():
        if name in optimizer.state.get(weight, {}):
            arrays[path] = optimizer.state[weight][name].numpy()
    return arrays, {group: {"name": optimizer.name}}


def has_same_optimizer(model: Model, store: Store, notes: dict[str, Any]) -> bool:
    """Whether the file's optimizer is of the model's kind. Keras records only its name."""
    name = notes.get("optimizer") or (store.texts("optimizer/vars", "name") or [""])[0]
    return re.sub(r"_\d*", "", name).lower() == type(model.optimizer).__name__.lower()


def optimizer_changes(model: Model, store: Store, with_rate: bool) -> list[Change] | None:
    """Give the optimizer the state in the file; None if that does not fit it."""
    optimizer = model.optimizer
    paths = weights.numbered(store, "optimizer/vars") or weights.listed_in(
        store, "optimizer_weights"
    )
    if not paths:
        return []
    count, *rest = paths
    slots = _slots(optimizer, model.trainable_weights, by_name=count.endswith("/iter:0"))
    # Keras 3 puts the learning rate second. Keras 2 does not, and its SGD has slots to spare.
    has_rate = len(rest) in (1, len(slots) + 1) and store.shapes[rest[0]] == ()
    rate = rest.pop(0) if has_rate and len(rest) != len(slots) else None
    if store.shapes[count] != ():
        return None
    if not rest and not store.array(count):
        return []  # it had not yet taken a step
    if slots and [store.shapes[path] for path in rest] != [weight.shape for weight, _ in slots]:
        return None
    placed = dict(zip(rest, slots, strict=False)) | {
        path: slot
        for path, slot in _frozen_slots(model).items()
        if store.shapes.get(path) == slot[0].shape
    }
    values = [(*slot, store.array(path)) for path, slot in placed.items()]

    def fill() -> None:
        optimizer.build([*model.trainable_weights, *(weight for weight, _, _ in values)])
        for weight, name, value in values:
            optimizer.state[weight][name].assign(value)

    changes: list[Change] = [fill, partial(optimizer.iterations.assign, store.array(count))]
    if with_rate and rate and optimizer.schedule is None:
        value = check_learning_rate(store.array(rate))
        changes.append(partial(setattr, optimizer, "learning_rate", value))
    return changes
