"""Write docs/api.md from the docstrings: `python scripts/make_api_docs.py`."""

import functools
import importlib
import inspect
import re
import textwrap
from pathlib import Path

PACKAGE = "tinygrad_course"
KERAS = (
    "models layers activations initializers regularizers losses metrics optimizers "
    "optimizers.schedules callbacks utils backend saving wrappers"
)
# Each section's title, and the module whose `__all__` it lists.
SECTIONS = {
    "tg": PACKAGE,
    "tg.datasets": f"{PACKAGE}.datasets",
    **{f"tg.keras.{part}": f"{PACKAGE}.keras.{part}" for part in KERAS.split()},
    "tg.course": f"{PACKAGE}.course",
    "tg.visualize": f"{PACKAGE}.visualize",
    "tg.plots": f"{PACKAGE}.visualize.plots",
}
# Short names for things that are described where Keras keeps them.
SHORTCUTS = {"tg.Dense", "tg.Input", "tg.Sequential"}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith(PACKAGE)


def own_doc(thing):
    """The docstring as Markdown, with its examples fenced. An inherited one does not count."""
    doc = inspect.cleandoc(thing.__doc__ or "")
    doc = re.sub(r" *# doctest:.*", "", doc)
    return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", doc, flags=re.MULTILINE)


def call(name, function):
    """How it is called, as `name(x, axis=None)`. Types are left to the editor."""
    parts = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.kind is parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parts):
            parts.append("*")
        if default is not parameter.empty:
            text += f"={getattr(default, '__name__', None) or repr(default)}"
        if text != "self":
            parts.append(text)
    return f"{name}({', '.join(parts)})"


def members(cls, described):
    """A line for each documented method and property, unless a base class has told of it."""
    seen = {name for base in cls.__mro__[1:] if base in described for name in dir(base)}
    for base in filter(is_ours, cls.__mro__):
        for name, member in vars(base).items():
            is_property = isinstance(member, property | functools.cached_property)
            is_method = inspect.isfunction(member) or isinstance(member, classmethod)
            if name.startswith("_") or name in seen or not (is_property or is_method):
                continue
            seen.add(name)
            if doc := own_doc(member):
                usage = name if is_property else call(name, getattr(cls, name))
                yield f"- `{usage}`: {textwrap.indent(doc, '  ').lstrip()}"


def public(module):
    names = getattr(module, "__all__", None)
    if names is None:
        here = (name for name, thing in vars(module).items() if inspect.getmodule(thing) is module)
        names = [name for name in here if not name.startswith("_")]
    things = {name: getattr(module, name) for name in sorted(names, key=str.lower)}
    return {
        name: thing
        for name, thing in things.items()
        if is_ours(thing) and (inspect.isclass(thing) or inspect.isfunction(thing))
    }


def reference():
    modules = {title: importlib.import_module(name) for title, name in SECTIONS.items()}
    names = {}  # each thing, and all that it is called
    for title, module in modules.items():
        for name, thing in public(module).items():
            names.setdefault(thing, []).append((title, name))
    for thing, aliases in names.items():
        aliases.sort(key=lambda alias: (".".join(alias) in SHORTCUTS, alias[1] != thing.__name__))

    blocks = [
        "# API reference",
        "Made from the docstrings by `scripts/make_api_docs.py`. `tg` is `tinygrad_course`.\n"
        "TensorFlow's spellings, in `tinygrad_course.tensorflow`, have "
        "[a page of their own](tensorflow.md).",
        " · ".join(f"[{title}](#{title.replace('.', '')})" for title in SECTIONS),
    ]
    for title, module in modules.items():
        blocks += [f"## {title}", own_doc(module)]
        for name, thing in public(module).items():
            first, *others = names[thing]
            if first != (title, name):
                continue
            usage = textwrap.fill(call(name, thing), 100, subsequent_indent="    ")
            blocks += [f"### {name}", f"```py\n{usage}\n```", own_doc(thing)]
            if inspect.isclass(thing):
                blocks.append("\n".join(members(thing, names)))
            if others:
                blocks.append(f"Also {', '.join(f'`{where}.{alias}`' for where, alias in others)}.")
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    target = Path(__file__).parents[1] / "docs" / "api.md"
    target.write_text(reference(), encoding="utf-8", newline="\n")
