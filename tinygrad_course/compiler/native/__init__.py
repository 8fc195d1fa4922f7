from tinygrad_course.compiler.backend import Unsupported

raise Unsupported("not written")
