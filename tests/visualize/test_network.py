"""The pictures of a model, read back from their SVG."""

import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_course as tg
from tests.course.zoo import BCE, ZOO, bits, chain, features, make
from tinygrad_course.keras import layers, losses
from tinygrad_course.keras.layers import Dense

pytest.importorskip("pygraphviz")
SVG = "{http://www.w3.org/2000/svg}"


def groups(picture):
    return {g.get("id"): g for g in ElementTree.fromstring(picture.svg).iter(f"{SVG}g")}


def texts(picture):
    """The pieces of text in each node, by id. "graph0" has them all."""
    return {
        id: [t.text.replace("\xa0", " ").strip() for t in group.iter(f"{SVG}text") if t.text]
        for id, group in groups(picture).items()
    }


def numbers(pieces, after=r"[=×] |^"):
    found = (re.search(rf"(?:{after})(−?[\d.]+(?:e−?\d+)?)$", piece) for piece in pieces)
    return [float(match[1].replace("−", "-")) for match in found if match]


def values(pieces):
    return numbers(pieces, after="[=×] ")


def close(found, expected, digits=3):
    np.testing.assert_allclose(found, np.ravel(expected), rtol=5.1 * 10.0**-digits, atol=1e-9)


def by_hand(model, X, Y):
    """z, a, g′ and δ for tanh layers under a softmax, in float64."""
    weights = [w.astype(float) for w in model.get_weights()]
    Ws, bs, Z, A = weights[::2], weights[1::2], [None], [X]
    for W, b in zip(Ws, bs, strict=True):
        Z.append(A[-1] @ W + b)
        A.append(np.tanh(Z[-1]))
    A[-1] = np.exp(Z[-1]) / np.exp(Z[-1]).sum(axis=1, keepdims=True)
    deltas = [A[-1] - np.eye(A[-1].shape[1])[Y]]
    for W, a in zip(Ws[::-1], A[-2::-1], strict=True):
        deltas.insert(0, deltas[0] @ W.T * (1 - a**2))
    return [None, *Ws], [None, *bs], Z, A, deltas


def classifier(*sizes):
    stack = [
        *(Dense(n, "tanh", bias_initializer="ones") for n in sizes[1:-1]),
        Dense(sizes[-1], "softmax"),
    ]
    return chain(sizes[0], stack, "sparse_categorical_crossentropy")


@pytest.mark.parametrize(("sizes", "m"), [((2, 3, 2), 1), ((1, 1, 4, 1, 3), 1), ((5, 7, 3), 4)])
def test_every_number_in_the_neuron_picture(sizes, m):
    model, X, Y = classifier(*sizes), features(m, sizes[0]), bits(m)
    W, b, Z, A, delta = by_hand(model, X, Y)
    k = m - 1
    found = texts(tg.draw(model, X, Y, example=k))
    close(values(found["cost"])[-1], -np.log(A[-1][np.arange(m), Y]).mean())
    for l in range(1, len(sizes)):
        for j in range(sizes[l]):
            close(values(found[f"f{l}_{j + 1}"]), [b[l][j], Z[l][k, j], A[l][k, j]])
            slope = [1 - A[l][k, j] ** 2] * (l < len(sizes) - 1)
            close(values(found[f"b{l}_{j + 1}"]), [delta[l][k, j], *slope])
            for i in range(sizes[l - 1]):
                for half in "fb" if l > 1 else "f":
                    close(values(found[f"w_{half}{l - 1}_{i + 1}_{half}{l}_{j + 1}"]), W[l][i, j])
        a = np.c_[A[l - 1], np.ones(m)]
        table = np.c_[a[k], np.outer(a[k], delta[l][k])].ravel()
        expected = [*delta[l][k], *np.delete(table, -sizes[l] - 1)]  # "1 (bias)" is no bare number
        whole = (a.T @ delta[l] / m).ravel() if m > 1 else []
        close(numbers(found[f"gradient{l}"], after="^"), [*expected, *whole])


def test_the_lectures_picture():
    found = texts(tg.draw(*make("lecture")[:3]))
    assert "g′ = 0: blocked" in found["b1_2"] and "a − y" in found["b3_1"]
    assert "= 1 × [ 0.9 × (−1.21) + 0.5 × 0.805 ] = −0.685" in found["worked"]


@pytest.mark.parametrize("name", ZOO)
def test_each_deltas_arithmetic_adds_up(name):
    model, x, y, options = make(name)
    steps = [s for s in tg.draw(model, x, y, **options).steps if re.match(r"b\d", s.card)]
    assert steps
    for step in steps:
        *_, sum_, result = step.arithmetic.split(";")[0].split(" = ")
        python = sum_.translate(str.maketrans("−×[]", "-*()")).replace(" from elsewhere", "")
        if re.fullmatch(r"[-+*/() \d.e]+", python):
            assert eval(python) == pytest.approx(
                float(result.replace("−", "-")), rel=0.02, abs=0.01
            )
        assert "elsewhere" not in sum_ or name == "batch_statistics"


def boxes(picture):
    for id, group in groups(picture).items():
        outline = (
            group.find(f"{SVG}path") if re.fullmatch(r"[fb]\d+(_\d+)?|cost", id or "") else None
        )
        if outline is not None:
            points = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", outline.get("d")), dtype=float)
            yield id, points.min(axis=0), points.max(axis=0)


@pytest.mark.parametrize("name", ZOO)
def test_every_kind_of_model_in_every_view(name):
    model, x, y, options = make(name)
    for picture in [
        tg.draw(model),
        tg.draw(model, x),
        tg.draw(model, x, view="layers"),
        tg.draw(model, x, y, **options),
        tg.draw(model, x, y, **options, quiz=True),
        tg.draw(model, x, y, **options, notation="theta"),
        tg.draw(model, x, y, **options, notation="theta", view="layers"),
    ]:
        ids = set(groups(picture))
        assert all({step.card, *step.feeds, *step.extras} <= ids for step in picture.steps)
        for (one, low, high), (other, other_low, other_high) in combinations(boxes(picture), 2):
            assert (high <= other_low).any() or (other_high <= low).any(), (one, other)


def test_without_y_there_is_only_the_forward_half():
    model, x, _, _ = make("lecture")
    found = texts(tg.draw(model, x))
    close(values(found["f2_2"]), [0.2, 1.56, 1.56])
    assert "δ" not in "".join(found["graph0"])


def test_theta_notation_has_bias_units_and_counts_from_one():
    model, X, Y, _ = make("octave")
    found = texts(tg.draw(model, X, Y, notation="theta"))
    thetas = tg.course.to_thetas(model)
    assert found["f1_bias"] == ["+1"] and "(1)" in found["f0_1"] and "(3)" in found["b2_1"]
    close(values(found["w_f1_bias_f2_2"]), thetas[1][1, 0])
    gradient = tg.course.cost_function([2, 2, 3], X, Y, 3)(tg.course.unroll(thetas))[1]
    close(numbers(found["gradient2"], after="^")[-9:], tg.course.reroll(gradient, [2, 2, 3])[1])


def test_a_quiz_gives_no_delta_away():
    model, x, y, _ = make("lecture")
    picture = tg.draw(model, x, y, quiz=True)
    assert not re.search(r"0\.685|1\.21|0\.805|1\.01", " ".join(texts(picture)["graph0"]))
    answers = {step.card: step.answer for step in picture.steps}
    close(answers["b1_1"], -0.6845)
    close(answers["gradient3"], [-0.1289, -1.256, -0.8053])
    for card, answer in answers.items():
        blanks = groups(picture)[card].findall(f"{SVG}polygon[@fill='#fffffe']")
        assert len(blanks) == len(answer)


def test_a_large_network_folds_into_layers():
    model, X, Y = classifier(400, 25, 15, 10), 3 * features(50, 400), np.arange(50) % 10
    _, _, _, A, delta = by_hand(model, X, Y)
    found = texts(tg.draw(model, X, Y))
    for l in (1, 2, 3):
        close(numbers(found[f"size{l}"]), np.sqrt(np.mean(delta[l] ** 2)), digits=2)
        gradient = A[l - 1].T @ delta[l] / 50
        assert any(f"{len(gradient)} × {gradient.shape[1]}" in t for t in found[f"gradient{l}"])
        close(numbers(found[f"gradient{l}"], "size "), np.sqrt(np.mean(gradient**2)), digits=2)
    assert f"{np.mean(1 - A[1] ** 2 < 0.02):.0%} saturated" in found["f1"]
    assert not any("gradient:" in piece for piece in found["graph0"])


def test_dead_units_are_counted():
    model = chain(3, [Dense(20, "relu"), Dense(1)], "mse")
    model.layers[0].set_weights([np.zeros((3, 20)), np.arange(20) - 4.5])
    assert "25% dead" in texts(tg.draw(model, features(8, 3), features(8, 1)))["f1"]


def test_a_vanishing_gradient_is_seen_at_a_glance():
    model = chain(8, [*(Dense(12, "sigmoid") for _ in range(20)), Dense(1, "sigmoid")], BCE)
    picture = tg.draw(model, features(16, 8), bits(16))
    found, drawn = texts(picture), groups(picture)
    assert any(piece.startswith("Vanishing gradient") for piece in found["graph0"])
    sizes = [numbers(found[f"size{l}"])[0] for l in range(1, 22)]
    corners = [drawn[f"bar{l}"].find(f"{SVG}polygon").get("points").split() for l in range(1, 22)]
    ends = [max(float(corner.split(",")[0]) for corner in bar) for bar in corners]
    assert np.corrcoef(np.log(sizes), ends)[0, 1] > 0.9999


@pytest.mark.parametrize(
    ("sizes", "view"),
    [
        ((784, 300, 100, 10), "auto"),
        ((784, 300, 100, 10), "neurons"),
        ((8, 8, 8, 8, 1), "auto"),
        ((40,) * 35, "auto"),
        ((10,) * 20, "neurons"),
        ((3,) * 250, "auto"),
    ],
)
def test_no_picture_reaches_a_megabyte(sizes, view):
    model = chain(sizes[0], [Dense(n, "tanh") for n in sizes[1:]], "mse")
    X, y = features(40, sizes[0]), np.zeros((40, sizes[-1]))
    for picture in (tg.draw(model), tg.draw(model, X, y, view=view)):
        assert len(picture.html.encode("utf-8")) < 1e6


@pytest.mark.parametrize("view", ["neurons", "layers"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_broken_weights_are_shown_not_refused(view, value):
    model, x, y, _ = make("lecture")
    model.set_weights([value * np.ones_like(w) for w in model.get_weights()])
    assert re.search("NaN|∞", "".join(texts(tg.draw(model, x, y, view=view))["graph0"]))
    assert re.search("NaN|∞", tg.explain(model, x, y).text)


def test_names_are_shown_as_typed():
    names = ["w<b & c", "\\nabla", "dense:0", "隐藏层", "<script>", 'a "b" {}']
    model = chain(1, [Dense(1, name=name) for name in names], "mse")
    for picture in (
        tg.draw(model),
        *(tg.draw(model, [[1]], [1], view=v) for v in ("auto", "layers")),
    ):
        shown = " ".join(texts(picture)["graph0"])
        assert all(name in shown for name in names)


def test_the_structure(tmp_path):
    stack = [Dense(25, "relu", name="hidden"), layers.Dropout(0.2), Dense(10)]
    model = chain(400, stack, losses.SparseCategoricalCrossentropy(from_logits=True))
    tg.keras.utils.plot_model(model, tmp_path / "model.svg")
    assert (tmp_path / "model.svg").read_text(encoding="utf-8") == tg.draw(model).svg
    found = texts(tg.draw(model))
    assert found["layer1"] == [
        "Layer 1",
        "Dense · relu",
        "hidden",
        "(None, 25)",
        "10,025 parameters",
    ]
    assert found["layer2"][0] == "Dropout" and "10,285 parameters" in found["graph0"][0]


def test_the_structure_of_a_model_with_no_input_leaves_it_unbuilt():
    model = tg.Sequential([Dense(3, "relu"), Dense(1)])
    assert "(None, 3)" in texts(tg.draw(model))["layer1"] and not model.built


def test_several_outputs():
    x = tg.Input((2,), name="<x>")
    hidden = Dense(3)(x)
    model = tg.keras.Model(x, [hidden, layers.ReLU()(hidden)])
    data = features(1, 2)
    for picture in (tg.draw(model), tg.draw(model, data), tg.draw(model, data, view="layers")):
        shown = " ".join(texts(picture)["graph0"])
        assert all(words in shown for words in ("<x>", "linear", "ReLU"))


def test_mistakes_are_named():
    model, x, y, _ = make("lecture")
    large = classifier(30, 30, 2), features(1, 30), [1]
    for call, error, message in [
        (lambda: tg.draw(model, x, y, veiw="layers"), TypeError, "'view'"),
        (lambda: tg.draw(model, x, y, view="neuron"), ValueError, "'neurons'"),
        (lambda: tg.draw(model, x, y, example=1), ValueError, "0 to 0"),
        (lambda: tg.draw(model, x, quiz=True), TypeError, "targets"),
        (lambda: tg.draw(*large, quiz=True), ValueError, "small network"),
        (lambda: tg.draw(model, y=y), TypeError, "Without x"),
        (lambda: tg.draw(model, x * np.nan), ValueError, "NaN"),
        (lambda: tg.draw(chain(2, [layers.Normalization()], "mse"), x), ValueError, "adapt"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_each_step_of_the_layer_picture_works_one_unit():
    model = chain(12, [Dense(1, kernel_initializer="ones")], "mse")
    picture = tg.draw(model, [np.arange(1.0, 13.0)], [70.0], view="layers")
    forward, _, backward = (step.arithmetic for step in picture.steps)
    assert forward == "z₁[1] = 1 × 1 + 1 × 2 + 1 × 3 + 0 + 72 from the units not shown = 78"
    assert backward == "δ₁[1] = 2 × (78 − 70) = 16"
