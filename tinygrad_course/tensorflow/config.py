"""`tf.config`: the machine, which for this library is one CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tinygrad_course.keras.unsupported import refusing_other_names


class PhysicalDevice(NamedTuple):
    """Something to compute on."""

    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The devices that this library can use.

    >>> list_physical_devices("GPU")
    []
    """
    return [PhysicalDevice("/physical_device:CPU:0", "CPU")] if device_type in (None, "CPU") else []


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
