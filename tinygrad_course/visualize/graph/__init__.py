"""The picture of a Tensor's graph: values flow right, and below them, mirrored, deltas flow left.

`cards` groups the operations into cards, `names` and `captions` put words on them, `faces` paints
them, `layout` places them, and `drawing` runs it all.
"""

from tinygrad_course.visualize.graph.drawing import draw_graph

__all__ = ["draw_graph"]
