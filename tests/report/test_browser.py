"""The pages as Chromium shows them."""

from report.folders import write_comparison, write_run

from plait.report import write_report

AWKWARD = [
    "<script>alert(1)</script>",
    "</script><!--",
    "<img src=x onerror=x()>",
    "<b>bold</b> &amp;",
    "%{x} {{ x }} $x$",
    "007",
    "2020-01-01",
    "__proto__",
]


def texts(page, selector):
    """By the browser's own query, which on a large page is much quicker than Playwright's."""
    return page.evaluate("s => [...document.querySelectorAll(s)].map(e => e.textContent.trim())", selector)


def hover(page, chart, x, y):
    """The tooltip at a point given as fractions of the plot's width and height."""
    area = page.locator(f"{chart} .nsewdrag").first
    box = area.bounding_box()
    area.hover(position={"x": x * box["width"], "y": y * box["height"]}, force=True)
    return page.locator(f"{chart} .hoverlayer > g").first.text_content()


def assert_no_markup_got_in(page):
    assert page.locator("img, main script").count() == 0
    assert "bold" not in texts(page, "b, tspan")


def test_a_run_shows_every_section_and_draws_every_chart(show, tmp_path):
    page = show(write_run(tmp_path, tasks=["intent", "topic"]))
    order = [
        "Scores",
        "Curves",
        "Mixture",
        "Task weights",
        "Task affinity",
        "Classes",
        "Confusions",
        "Mistakes",
        "Config",
    ]
    assert texts(page, "h2") == texts(page, "nav a") == order
    assert page.locator("#curves path.js-line").count() == 2 * 2 * 2  # tasks, charts, splits
    assert page.locator("#curves .shapelayer path").count() == 2 * 2  # the selected step
    assert page.locator("#mixture .scatterlayer path.js-fill").count() == 2
    assert page.locator("#weights .scatterlayer path.js-line").count() == 2
    assert page.locator("#affinity .hm image").count() == 1
    assert page.locator("#affinity .barlayer .point").count() == 2
    assert not page.locator("#config pre").is_visible()


def test_users_text_in_a_run_stays_text(show, tmp_path):
    page = show(write_run(tmp_path, tasks=AWKWARD, labels=AWKWARD, lines=10, text=" ".join(AWKWARD)))
    assert_no_markup_got_in(page)
    for names in [
        "#scores .card > table .name",
        "#curves h3",
        "#mixture .legendtext",
        "#weights .legendtext",
        "#affinity .ytick",
    ]:
        assert texts(page, names) == AWKWARD
    assert set(texts(page, "#classes td:first-child")) == set(AWKWARD)
    assert set(texts(page, "#confusions td:first-child")) == set(AWKWARD[:-1])
    assert set(texts(page, "#mistakes [dir=auto]")) == {" ".join(AWKWARD)}
    assert AWKWARD[0] in texts(page, "#config pre")[0]
    assert hover(page, "#affinity", 4.5 / 8, 3.5 / 8).startswith(f"{AWKWARD[3]} and {AWKWARD[4]}")
    shares = hover(page, "#mixture", 0.5, 0.5)
    assert all(name in shares for name in AWKWARD)


def test_a_comparison_shows_verdicts_and_links_to_its_runs(show, tmp_path):
    linked = write_report(write_run(tmp_path / "arm #1/seed-0", tasks=["only"]))
    page = show(write_comparison(tmp_path, tasks=AWKWARD, arms=["shared", "<b>bold</b>"]))
    assert texts(page, "h2") == ["Did sharing help?", "Costs", "Task affinity", "Suggested grouping", "Runs"]
    assert_no_markup_got_in(page)
    assert texts(page, "#verdicts .name") == texts(page, "#affinity .ytick") == AWKWARD
    assert texts(page, "#verdicts td .verdict")[:6:2] == ["helped", "hurt", "no clear difference"]
    assert texts(page, "#verdicts .ytick")[1] == f"{AWKWARD[0]} · <b>bold</b>"
    assert page.locator("#verdicts path.js-line").count() == 2 * len(AWKWARD)
    assert "untested" in texts(page, "#suggestion")[0]
    assert page.locator("#runs a").evaluate_all("links => links.map(link => link.href)") == [linked.as_uri()]


def test_40_tasks_with_150_classes_stay_readable(show, tmp_path):
    tasks, labels = [f"task {n}" for n in range(40)], [f"class {n}" for n in range(150)]
    page = show(write_run(tmp_path, tasks, labels, lines=10), until="nav a")
    page.evaluate(
        "for (const chart of waiting) if (chart.closest('#curves')) waiting.delete(chart)"
    )  # for speed
    page.wait_for_selector("body.drawn")
    for section in ["mixture", "weights", "affinity"]:
        assert texts(page, f"#{section} .ytick") == tasks
    assert len(texts(page, ".hm image")) == 3
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")

    assert texts(page, "details[open]") == []
    f1 = [float(score) for score in texts(page, "#classes .card:first-child td b")]
    assert len(f1) == 150 and f1 == sorted(f1)
    assert len(texts(page, "#classes .card:first-child .rest td b")) == 140
