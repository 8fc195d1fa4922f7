"""compile, fit, evaluate and predict. One loop serves every back end."""

from tinygrad_course.keras.training.trainer import Trainer

__all__ = ["Trainer"]
