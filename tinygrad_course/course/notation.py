"""The course's two notations: what each value is called, and the four equations in each."""

from __future__ import annotations

from tinygrad_course.course.stages import Array, Stage
from tinygrad_course.course.typesetting import Phrase, Symbol, phrase
from tinygrad_course.keras.component import lookup


class Notation:
    """W and b, with the input as layer [0] and a row for each example."""

    has_bias_units = False
    columns = ("", "")  # what follows `weights` and `bias` in a formula, to pick out that part

    def layer(self, stage: Stage) -> str:
        return f"[{stage.number}{stage.suffix}]"

    def heading(self, stage: Stage) -> str:
        """What a stage is, in a few words: `Layer 2 · relu`."""
        words = f"Layer {self.layer(stage)[1:-1]}" if stage.dense else stage.kind
        if stage.is_input or not (stage.dense or stage.g):
            return words
        return f"{words} · {stage.activation}" if stage.body.nodes else stage.activation

    def a(self, stage: Stage) -> Symbol:
        """What a stage gives: x for an input, a for a Dense layer, and h for anything between."""
        if stage.is_input:
            return Symbol("x", stage.suffix and f"[{stage.suffix}]")
        return Symbol("a" if stage.dense else "h", self.layer(stage))

    def z(self, stage: Stage) -> Symbol:
        if stage.dense or stage.g:
            return Symbol("z" if stage.dense else "u", self.layer(stage))
        return self.a(stage)

    def delta(self, stage: Stage) -> Symbol:
        """δ is kept for Dense layers, as in the lecture."""
        z = self.z(stage)
        return z._replace(letter="δ" if stage.dense else f"∂L/∂{z.letter}")

    def weights(self, stage: Stage) -> Symbol:
        return Symbol("W", f"[{stage.number}]")

    def bias(self, stage: Stage) -> Symbol:
        return Symbol("b", f"[{stage.number}]")

    def arranged(self, rows: Array) -> Array:
        """A matrix that has a row for each example, as this notation writes it."""
        return rows

    def forward_rule(self) -> Phrase:
        z, a, b = (Symbol(letter, "[ℓ]", "j") for letter in "zab")
        w, before = Symbol("w", "[ℓ]", "ij"), Symbol("a", "[ℓ−1]", "i")
        return phrase("{} = Σ {} {} + {}          {} = g({})", z, w, before, b, a, z)

    def backward_rule(self) -> Phrase:
        z, delta = Symbol("z", "[ℓ]", "j"), Symbol("δ", "[ℓ]", "j")
        w, after = Symbol("w", "[ℓ+1]", "jk"), Symbol("δ", "[ℓ+1]", "k")
        return phrase("{} = ∂L/∂{} = g′({}) · Σ {} {}", delta, z, z, w, after)

    def gradient_rule(self, mean: str, penalty: bool) -> Phrase:
        """`mean` is what gathers the examples, such as "(1/m) Σ "."""
        w, b, delta = Symbol("w", "[ℓ]", "ij"), Symbol("b", "[ℓ]", "j"), Symbol("δ", "[ℓ]", "j")
        a, extra = Symbol("a", "[ℓ−1]", "i"), " + penalty" * penalty
        template = "∂J/∂{} = {}{} · {}{}          ∂J/∂{} = {}{}"
        return phrase(template, w, mean, a, delta, extra, b, mean, delta)


class ThetaNotation(Notation):
    """Θ and bias units, with the input as layer (1) and a column for each example."""

    has_bias_units = True
    columns = ("[:, 1:]", "[:, 0]")

    def layer(self, stage: Stage) -> str:
        return f"({stage.number + 1}{stage.suffix})"

    def a(self, stage: Stage) -> Symbol:
        return Symbol("a", self.layer(stage)) if stage.is_input else super().a(stage)

    def weights(self, stage: Stage) -> Symbol:
        return Symbol("Θ", f"({stage.number})")

    def bias(self, stage: Stage) -> Symbol:
        return self.weights(stage)

    def arranged(self, rows: Array) -> Array:
        return rows.T

    def forward_rule(self) -> Phrase:
        z, a = Symbol("z", "(ℓ+1)", "i"), Symbol("a", "(ℓ+1)", "i")
        theta, before = Symbol("Θ", "(ℓ)", "ij"), Symbol("a", "(ℓ)", "j")
        template = "{} = Σ {} {}          {} = g({})          {} = 1"
        return phrase(template, z, theta, before, a, z, before.of(0))

    def backward_rule(self) -> Phrase:
        z, delta = Symbol("z", "(ℓ)", "j"), Symbol("δ", "(ℓ)", "j")
        theta, after = Symbol("Θ", "(ℓ)", "ij"), Symbol("δ", "(ℓ+1)", "i")
        return phrase("{} = ∂L/∂{} = g′({}) · Σ {} {}", delta, z, z, theta, after)

    def gradient_rule(self, mean: str, penalty: bool) -> Phrase:
        total, D, theta = (Symbol(letter, "(ℓ)", "ij") for letter in "ΔDΘ")
        a, delta = Symbol("a", "(ℓ)", "j"), Symbol("δ", "(ℓ+1)", "i")
        extra = " / m" * ("m" in mean) + " + penalty" * penalty
        template = "{} = {}{} · {}          {} = ∂J/∂{} = {}{}"
        return phrase(template, total, "Σ " * bool(mean), a, delta, D, theta, total, extra)


def read_notation(name: str) -> Notation:
    """The notation that a user asked for: "W" or "theta"."""
    spellings = {"W": Notation, "theta": ThetaNotation, "Theta": ThetaNotation, "Θ": ThetaNotation}
    return lookup("notation", name, spellings)()
