"""The picture of a graph, read back from its SVG."""

import itertools

import numpy as np
import pytest

import tinygrad_course as tg
from tests.visualize import graphs
from tests.visualize.graphs import SVG, cards, small_network, squared_error, weight
from tinygrad_course.visualize.picture import Picture

pytestmark = graphs.needs_graphviz


def test_a_scalar_graph_shows_each_value_rule_and_product():
    picture = tg.draw(squared_error())
    assert picture.title == "J = ½ (w · x + b − y)² + ½ w²"
    shown = {name: card.lines for name, card in cards(picture).items()}
    assert shown["e"] == ["e = ½ d²", "4.5"]
    assert shown["J"] == ["J = e + r", "6.5"]
    assert shown["∂J/∂d"] == ["∂J/∂d", "= ∂J/∂e · d", "1 × 3 =", "3"]
    assert shown["∂J/∂w"] == ["∂J/∂w", "= ∂J/∂c · x + ∂J/∂r · w", "3 × 2 + 1 × (−2) =", "4"]
    assert "∂J/∂x" not in shown


def test_a_network_has_the_rules_and_numbers_of_backpropagation_by_hand():
    X, y = graphs.X, graphs.Y
    W1, b1, W2, b2 = map(np.array, graphs.WEIGHTS)
    Z1 = X @ W1 + b1
    A1 = np.maximum(Z1, 0)
    Z2 = A1 @ W2 + b2
    A2 = 1 / (1 + np.exp(-Z2))
    d2 = (A2 - y) / 2
    d1 = d2 @ W2.T * (Z1 > 0)
    expected = {
        "Z1": ("Z1 = X @ W1 + b1", Z1),
        "A1": ("A1 = relu(Z1)", A1),
        "J": ("J = loss(Z2, y)", -np.mean(y * np.log(A2) + (1 - y) * np.log(1 - A2))),
        "∂J/∂Z2": ("= (sigmoid(Z2) − y) / m", d2),
        "∂J/∂A1": ("= δ2 @ W2.T", d2 @ W2.T),
        "∂J/∂Z1": ("= ∂J/∂A1 * (Z1 > 0)", d1),
        "∂J/∂W2": ("= A1.T @ δ2", A1.T @ d2),
        "∂J/∂W1": ("= X.T @ δ1", X.T @ d1),
        "∂J/∂b1": ("= δ1.sum(axis=0)", d1.sum(axis=0)),
    }
    shown = cards(tg.draw(small_network()))
    for name, (words, values) in expected.items():
        assert words in shown[name].lines
        np.testing.assert_allclose(shown[name].numbers, np.ravel(values), rtol=6e-3)


def test_the_player_works_one_entry_of_each_matrix():
    working = {step.title: step.arithmetic for step in tg.draw(small_network()).steps}
    assert working["A1 = relu(Z1)"] == "Entry [0, 2]: relu(1.1) = 1.1"
    assert working["∂J/∂b2 = δ2.sum(axis=0)"] == "−0.2251 + 0.3798 = 0.1547"


def test_drawing_neither_reads_nor_changes_grad():
    w = weight(3.0, "w")
    J = w * w
    before = tg.draw(J).source
    assert w.grad is None and J.grad is None
    (5 * w).backward()
    with tg.no_grad():
        assert tg.draw(J).source == before
    assert w.grad.item() == 5


def test_a_variable_shows_the_value_that_the_graph_saw():
    w = tg.Variable(3.0, name="w")
    J = w * w
    w.assign(10.0)
    shown = cards(tg.draw(J))
    assert (shown["w"].numbers, shown["∂J/∂w"].numbers) == ([3], [6])


def test_tensors_go_by_the_variables_that_hold_them():
    slope, size = weight(2.0), tg.Tensor(3.0)
    price = slope * size
    assert cards(tg.draw(price**2))["price"].lines[0] == "price = slope · size"


def test_a_constant_made_from_a_named_one_is_written_out():
    y, a = tg.Tensor(1.0, name="y"), weight(0.5, "a")
    assert tg.draw((1 - y) * tg.where(a > 0, a, 0)).title == "J = (1 − y) · where(a > 0, a, 0)"


@pytest.mark.parametrize("name", graphs.AWKWARD_NAMES)
def test_names_are_shown_as_typed(name):
    shown = cards(tg.draw(weight(3.0, name) * 2))
    assert (shown[name].numbers, shown[f"∂J/∂{name}"].numbers) == ([3], [2])


def test_a_name_that_xml_cannot_hold_is_spelled_out():
    assert r"a\x00\nb" in cards(tg.draw(weight(3.0, "a\0\nb") * 2))


def test_two_tensors_with_one_name_are_told_apart():
    shown = cards(tg.draw(weight(3.0, "w") * weight(4.0, "w")))
    assert (shown["∂J/∂w"].numbers, shown["∂J/∂w′"].numbers) == ([4], [3])


def test_a_shared_layer_adds_the_gradients_of_its_uses():
    layer = tg.Dense(2, "tanh")
    shown = cards(tg.draw(layer(layer(graphs.X)).sum()))
    assert "= X.T @ δ1 + A1.T @ δ1′" in shown["∂J/∂W1"].lines


def test_a_result_of_many_entries_is_summed_and_says_so():
    picture = tg.draw(weight([1.0, 2.0], "v") ** 2)
    assert cards(picture)["∂J/∂v"].numbers == [2, 4]
    assert "those of their sum" in picture.svg


def test_without_a_way_back_the_forward_half_says_why():
    assert "requires_grad=True" in tg.draw(tg.Tensor(2.0) * 3).svg
    picture = tg.draw(np.spacing(weight([3.0, 1.0])).sum())
    assert "np.spacing has no derivative rule" in picture.svg and "∂" not in picture.svg


def test_unfolded_there_is_a_card_for_each_operation():
    J = small_network()
    operations = sum(node.op is not None for node in tg.autodiff.history(J))
    steps = tg.draw(J, fold=False).steps
    assert sum(step.phase == "forward" for step in steps) == operations


def test_a_long_chain_folds_and_accounts_for_every_operation():
    h = weight(1.0, "x")
    for _ in range(50_000):
        h = h * 1.00001 + 1
    picture = tg.draw(h)
    shown = cards(picture)
    assert shown["∂J/∂x"].numbers == pytest.approx([1.00001**50_000], rel=1e-3)
    with_cards = sum(step.phase == "forward" for step in picture.steps) - 1
    assert "left out" in shown[f"{100_000 - with_cards:,} operations"].lines
    assert len(picture.html) < 100_000


def test_the_most_heat_maps_that_fit_are_under_a_megabyte():
    rng = np.random.default_rng(0)
    matrices = [weight(rng.normal(size=(64, 64))) for _ in range(20)]
    h = tg.concatenate(matrices[:8])[:64]
    for matrix in matrices[8:19]:
        h = h * matrix
    picture = tg.draw(h)
    assert "64 × 64" in picture.svg and "left out" not in picture.svg
    assert len(picture.html.encode()) < 1_000_000


def test_a_quiz_keeps_the_rules_and_hides_the_deltas():
    picture = tg.draw(squared_error(), quiz=True)
    assert cards(picture)["∂J/∂w"].lines == ["∂J/∂w", "= ∂J/∂c · x + ∂J/∂r · w"]
    assert list(picture.steps[-1].answer) == [4]


def random_graph(seed):
    rng = np.random.default_rng(seed)
    shape = [(), (3,), (2, 2), (9, 9)][seed % 4]
    made = [weight(rng.normal(size=shape) * 10.0 ** rng.integers(-9, 9)) for _ in range(3)]
    made.append(tg.Tensor(rng.normal(size=shape)))
    steps = [np.add, np.multiply, np.divide, np.maximum, lambda a, b: tg.log(a) - b.mean()]
    for _ in range(rng.integers(3, 40)):
        a, b = rng.integers(len(made), size=2)
        made.append(steps[rng.integers(len(steps))](made[-1 - a // 3], made[b]))
    return sum(x.sum() for x in made[-3:]), made[0].named("first")


@pytest.fixture(scope="module")
def a_font():
    narrow, wide = (Picture(f"graph {{ {letter * 20} }}").size[0] for letter in "im")
    if narrow == wide:
        pytest.skip("No font is installed, so Graphviz takes each letter for a wide box.")


@pytest.mark.parametrize("seed", range(24))
def test_in_any_graph_deltas_lie_below_their_values_and_nothing_collides(seed, a_font):
    with np.errstate(all="ignore"):
        J, first = random_graph(seed)
    picture = tg.draw(J)
    shown = cards(picture)
    for name, card in shown.items():
        if delta := shown.get(f"∂J/∂{name}"):
            assert delta.box[0] == pytest.approx(card.box[0], abs=1) and delta.box[1] > card.box[3]
    boxes = [card.box for card in shown.values()]
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]

    t = np.linspace(0, 1, 20)[:, None]
    bezier = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for edge in graphs.groups(picture, "edge"):
        controls = graphs.points(edge.find(SVG + "path").get("d"))
        x, y = np.vstack([bezier @ controls[i : i + 4] for i in range(0, len(controls) - 1, 3)]).T
        for left, top, right, bottom in boxes:
            assert not ((left + 3 < x) & (x < right - 3) & (top + 3 < y) & (y < bottom - 3)).any()

    if "∂J/∂first" in shown and first.size < 9:
        J.backward()
        expected = np.ravel(first.grad.numpy())
        np.testing.assert_allclose(shown["∂J/∂first"].numbers, expected, rtol=6e-3)


def test_what_cannot_be_drawn_is_explained():
    with pytest.raises(TypeError, match="given a ndarray"):
        tg.draw(np.ones(3))
    with pytest.raises(TypeError, match=r"draw\(model, x, y\)"):
        tg.draw(squared_error(), [1])
    with pytest.raises(ValueError, match="max_steps"):
        tg.draw(squared_error(), max_steps=0)
    with pytest.raises(TypeError, match="quiz"):
        tg.draw(squared_error(), quizz=True)


@pytest.mark.parametrize("one_hot", [True, False])
def test_both_softmax_losses_show_only_the_labels_and_the_lecture_s_delta(one_hot):
    losses, Z = tg.keras.losses, weight([[1.0, 2.0, 3.0], [0.0, 0.0, 0.0]], "Z")
    kind = losses.CategoricalCrossentropy if one_hot else losses.SparseCategoricalCrossentropy
    labels = np.eye(3)[[2, 0]]
    shown = cards(tg.draw(kind()(labels if one_hot else [2, 0], tg.softmax(Z))))
    assert set(shown) == {"Z", "y", "J", "∂J/∂J", "∂J/∂Z"}
    assert shown["y"].numbers == list(labels.ravel())
    assert "= (softmax(Z) − y) / m" in shown["∂J/∂Z"].lines


def test_a_free_letter_is_not_one_of_the_users_variables():
    a = tg.Variable(2.0, name="weight")
    assert not tg.draw(tg.exp(a * a)).steps[0].title.startswith("a =")
