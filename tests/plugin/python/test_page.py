"""Pictures and profiles of a whole model. The page is tried in a real browser."""

import json
import os
import statistics
from pathlib import Path

import numpy as np
import pytest
from program import gkfuse as command
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

import gkfuse

HOSTILE = "</script><img src=x onerror='document.title=1'> & \\N 图 \uffff"


@pytest.fixture(autouse=True)
def model(in_own_folder):
    graph = gkfuse.Graph("model")
    x = graph.input("x", [64, 64])
    for layer in range(12):
        for part in ("query", "key", "value", "dense"):
            with graph.scope(f"encoder.{layer}.{part}"):
                x = x @ graph.input(f"{part}{layer}", [64, 64])
    with graph.scope(HOSTILE):
        graph.output(x @ graph.input("head", [64, 1 << 15]))
    graph.save("model.gkf")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "window-size=1400,900", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    # The browser cannot start with the library that `make sanitize` preloads.
    service = webdriver.ChromeService("/usr/bin/chromedriver", env=os.environ | {"LD_PRELOAD": ""})
    with webdriver.Chrome(options, service) as driver:
        yield driver


def test_the_page_folds_searches_zooms_and_explains(browser):
    command("bench", "model.gkf", "--html", "model.html")
    browser.get(Path("model.html").resolve().as_uri())

    def find(selector):
        return browser.find_element(By.CSS_SELECTOR, selector)

    def click(label):
        browser.find_element(By.XPATH, f"//*[self::button or @class='node'][contains(., '{label}')]").click()

    assert HOSTILE in find("aside li").text  # It is the slowest.
    assert not browser.find_elements(By.TAG_NAME, "img")
    ActionChains(browser).drag_and_drop_by_offset(find("main .node"), 80, 0).perform()
    assert find("aside h2").text == "model"
    click("48 kernels")
    click("12 blocks")
    click("encoder.7")
    assert len(browser.find_elements(By.CSS_SELECTOR, "main .node")) == 4
    click("value")
    for expected in ("encoder.7.value, test_page.py", "% of a run", "Why it is not fused", "Schedule"):
        assert expected in find("aside").text
    width = find("#box0").size["width"]
    find("#in").click()
    assert find("#box0").size["width"] > width
    find("input").send_keys("ENCODER.11 dense")
    assert find("aside h2").text == "1 found"
    assert not browser.get_log("browser")


def test_a_picture_may_have_one_box_for_each_kernel_or_show_one_scope():
    command("opt", "model.gkf", "--overview", "--svg", "all.svg", "--html", "all.html")
    assert Path("all.svg").read_text().count('class="node"') == 49
    listing = json.loads(command("opt", "model.gkf", "--scope", "encoder.1", "--dot", "one.dot", "--json").stdout)
    scopes = [f"encoder.1.{part}" for part in ("query", "key", "value", "dense")]
    assert ([kernel["scope"] for kernel in listing["kernels"]], len(listing["cuts"])) == (scopes, 5)
    assert "encoder.1.key.BatchMatMul" in command("draw", "one.dot").stdout
    assert "'encoder'" in command("opt", "model.gkf", "--scope", "decoder", status=2).stderr
    assert "Graphviz's language" in command("draw", "model.gkf", status=2).stderr


def test_a_scope_is_found_in_the_kernel_of_another():
    graph = gkfuse.Graph()
    with graph.scope("dense"):
        x = graph.input("x", [8, 8]) @ graph.input("w", [8, 8])
    with graph.scope("activation"):
        graph.output(np.tanh(x))
    graph.save("g.gkf")
    assert "kernel dense." in command("opt", "g.gkf", "--scope", "activation").stdout


def test_a_model_without_scopes_opens_in_parts(browser):
    graph = gkfuse.Graph()
    x, weight = graph.input("x", [8, 8]), graph.input("w", [8, 8])
    for _ in range(50):
        x = x @ weight
    graph.output(x)
    graph.save("g.gkf")
    command("opt", "g.gkf", "--html", "g.html")
    browser.get(Path("g.html").resolve().as_uri())
    boxes = browser.find_elements(By.CSS_SELECTOR, "main .node")
    assert sorted(box.text.splitlines()[0].strip() for box in boxes) == ["kernels 1 to 40", "kernels 41 to 50"]


def test_the_profile_counts_only_the_slice_that_a_kernel_reads():
    graph = gkfuse.Graph()
    graph.output(graph.input("x", [4096])[:4] * 2)
    graph.save("g.gkf")
    (kernel,) = json.loads(command("bench", "g.gkf", "--profile", "--json").stdout)
    assert kernel["bytes"] == kernel["runs"] * 2 * 16


def test_the_profile_counts_each_kernels_runs_and_work():
    kernels = json.loads(command("bench", "model.gkf", "--profile", "--json", "--trace", "trace.json").stdout)
    head = next(kernel for kernel in kernels if kernel["scope"] == HOSTILE)
    assert (head["operations"], head["bytes"]) == (
        head["runs"] * 2 * 64 * 64 * 2**15,
        head["runs"] * 4 * 64 * (64 + 2**16),
    )
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    lengths = [event["dur"] for event in events if event["name"] == head["name"]]
    np.testing.assert_allclose(statistics.median_low(lengths), 1e6 * head["median_seconds"])
    assert len(events) == 49 * head["runs"]
    np.testing.assert_allclose(
        sum(event["dur"] for event in events), 1e6 * sum(kernel["seconds"] for kernel in kernels)
    )
    assert "29 other kernels" in command("bench", "model.gkf", "--profile").stdout
