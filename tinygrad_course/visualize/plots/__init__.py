"""Plots of a network and its training. Each takes matplotlib Axes as `ax`, and returns them.

>>> import tinygrad_course as tg
>>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [1, 0, 0, 1]
>>> model = tg.Sequential([tg.Dense(4, "tanh"), tg.Dense(1, "sigmoid")])
>>> model.compile(optimizer="adam", loss="binary_crossentropy")
>>> sizes = tg.plots.DeltaSizes(X, y)
>>> run = model.fit(X, y, epochs=3, callbacks=[sizes], verbose=0)
>>> tg.plots.history(run).figure.savefig("loss.png")
>>> len(tg.plots.delta_sizes(sizes).lines)
2
"""

from tinygrad_course.visualize.plots.boundary import decision_boundary
from tinygrad_course.visualize.plots.curves import DeltaSizes, delta_sizes, history
from tinygrad_course.visualize.plots.images import responses, weights

__all__ = ["DeltaSizes", "decision_boundary", "delta_sizes", "history", "responses", "weights"]
