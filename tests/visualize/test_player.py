"""The HTML page, in headless Chromium."""

import shutil

import pytest

import tinygrad_course as tg
from tests.visualize import graphs
from tests.visualize.graphs import cards, small_network, squared_error, weight

pytestmark = graphs.needs_graphviz


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("no Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Open a saved picture. It must raise no error and ask for no other file."""
    page, errors, requests = browser.new_page(offline=True), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "picture.html"

    def open_page(picture):
        picture.save(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not errors and set(requests) <= {path.as_uri()}


def marked(page, selector):
    return set(page.eval_on_selector_all(selector, "parts => parts.map(part => part.id)"))


def caption(page):
    return page.text_content("#rule"), page.text_content("#arithmetic")


def neurons(**options):
    model = tg.Sequential([tg.Input((2,)), tg.Dense(3, "relu"), tg.Dense(1, "sigmoid")])
    model.set_weights(graphs.WEIGHTS)
    model.compile(loss="binary_crossentropy")
    return tg.draw(model, graphs.X[:1], graphs.Y[:1], **options)


def matrices(**options):
    return tg.draw(small_network(), **options)


def test_keys_and_buttons_step_forward_then_backward(show):
    picture = tg.draw(squared_error())
    page, shown = show(picture), cards(picture)
    assert shown["c"].id in marked(page, ".waiting") and shown["w"].id not in marked(
        page, ".waiting"
    )
    page.keyboard.press("ArrowRight")
    assert caption(page) == ("c = w · x", "−2 × 2 = −4")
    assert marked(page, ".current") == {shown["c"].id}
    page.click("#next")
    assert caption(page) == ("a = c + b", "−4 + 8 = 4")
    page.keyboard.press("End")
    assert caption(page) == ("∂J/∂w = ∂J/∂c · x + ∂J/∂r · w", "3 × 2 + 1 × (−2) = 4")
    assert not marked(page, ".waiting") and page.is_disabled("#next")
    page.keyboard.press("ArrowLeft")
    page.click("#back")
    assert marked(page, ".node.waiting") == {shown["∂J/∂w"].id, shown["∂J/∂b"].id}


@pytest.mark.parametrize("draw", [neurons, matrices])
def test_every_step_has_its_turn(show, draw):
    picture = draw()
    page, phases = show(picture), [step.phase for step in picture.steps]
    assert phases == sorted(phases, reverse=True) and len(set(phases)) == 2
    for step in picture.steps:
        assert step.card in marked(page, ".waiting")
        page.keyboard.press("ArrowRight")
        assert caption(page) == (step.title, step.arithmetic) and step.arithmetic
        assert step.card not in marked(page, ".waiting")


def test_pointing_at_a_delta_lights_the_paths_that_feed_it(show):
    picture = tg.draw(squared_error())
    page, shown = show(picture), cards(picture)
    page.click("#finish")
    page.hover("#" + shown["∂J/∂b"].id)
    path = [shown[f"∂J/∂{name}"].id for name in "Jedab"]
    assert marked(page, ".node.lit") == set(path)
    assert {f"{path[i]}--{path[i + 1]}" for i in range(4)} <= marked(page, ".edge.lit")
    page.hover("#" + shown["∂J/∂w"].id)
    assert marked(page, ".node.lit") == {shown[f"∂J/∂{name}"].id for name in "Jedacrw"}
    page.hover("#position")
    assert not marked(page, ".lit")


def answer(box, typed):
    box.fill(typed)
    box.press("Enter")
    return box.get_attribute("class")


def test_a_quiz_checks_answers_and_holds_back_the_arithmetic(show):
    picture = tg.draw(squared_error(), quiz=True)
    page = show(picture)
    box = page.locator(f"#{cards(picture)['∂J/∂w'].id} input")
    for wrong in ("-4", "4.1", "four", "4/", "0"):
        assert answer(box, wrong) == "wrong" and "4" not in caption(page)[1]
    for right in ("4", " 4,0", "8/2"):
        assert answer(box, right) == "right"
    assert caption(page)[1] == "3 × 2 + 1 × (−2) = 4"
    assert page.text_content("#score") == "1 of 7 right"

    other = page.locator(f"#{cards(picture)['∂J/∂b'].id} input")
    other.click()
    page.click("#reveal")
    assert other.input_value() == "3" and page.text_content("#score") == "1 of 7 right"


def test_zero_is_not_the_answer_to_a_small_delta(show):
    box = show(tg.draw(weight(1.0) * -2e-4, quiz=True)).locator("input")
    verdicts = [answer(box, typed) for typed in ("0.00", "−0.0002", "0")]
    assert verdicts == ["wrong", "right", "wrong"]


def test_a_huge_delta_does_not_excuse_the_others(show):
    picture = tg.draw(weight(1.0, "w") * 1e9 + weight(1.0, "b"), quiz=True)
    box = show(picture).locator(f"#{cards(picture)['∂J/∂b'].id} input")
    assert [answer(box, typed) for typed in ("7", "1")] == ["wrong", "right"]


def test_a_tall_picture_stays_legible_and_follows_the_steps(show):
    picture = neurons()
    page = show(picture)
    page.set_viewport_size({"width": 1280, "height": 500})
    assert page.locator("svg").bounding_box()["height"] > 0.85 * picture.size[1]
    for step in picture.steps:
        page.keyboard.press("ArrowRight")
        card, view = (page.locator(part).bounding_box() for part in (f"#{step.card}", "main"))
        assert view["y"] < card["y"] + card["height"] / 2 < view["y"] + view["height"]


@pytest.mark.parametrize("draw", [neurons, matrices])
def test_every_blank_takes_its_answer(show, draw):
    picture = draw(quiz=True)
    page = show(picture)
    asked = [(step.card, i, x) for step in picture.steps for i, x in enumerate(step.answer)]
    assert page.locator("input").count() == len(asked) > 3
    for card, i, value in asked:
        assert answer(page.locator(f"#{card} input").nth(i), f"{value:.3g}") == "right"


def test_names_stay_text(show):
    names = [*graphs.AWKWARD_NAMES, "<script>document.title = 'run'</script>", "<!--<script>"]
    page = show(tg.draw(tg.stack([weight(1.0, name) for name in names]).sum(), title=names[-2]))
    assert page.title() == names[-2] and page.locator("script").count() == 2
    page.keyboard.press("End")
    assert caption(page)[0].startswith(f"∂J/∂{names[0]}")
    assert all(name in page.text_content("svg") for name in graphs.AWKWARD_NAMES)


def test_the_player_works_in_the_frame_that_a_notebook_shows(show):
    picture = tg.draw(squared_error())
    page = show(picture)
    page.set_content(picture.player()._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#next").click()
    page.keyboard.press("ArrowRight")
    assert frame.locator("#rule").text_content() == "a = c + b"


def test_a_quiz_that_loads_in_a_hidden_cell_has_its_boxes(show):
    picture = tg.draw(weight(1.0) * 3, quiz=True)
    page = show(picture)
    page.set_content(f"<div hidden>{picture._repr_html_()}</div>")
    page.eval_on_selector("div", "cell => cell.hidden = false")
    box = page.frame_locator("iframe").locator("input")
    assert answer(box, "3") == "right" and box.bounding_box()["width"] > 20
