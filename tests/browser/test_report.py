import os
import subprocess
import sys
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

TOOL = Path("tools/onnx-opt").absolute()
HOSTILE = (
    "</title></svg><script>document.title=1</script><img src=x onerror='document.title=2'>&amp;"
)
MODEL = """<ir_version: 10, opset_import: ["" : 21]>
g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {{1, 2, 3, 4}}, float[2] b = {{1, 2}}> {{
    p = MatMul(x, w)
    ["{name}"] "{name}" = Add(p, b)
    ["{name} 2"] t = {op}("{name}")
    y = Cos(t)
}}"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    prefix = Path(sys.prefix)
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    home = str(tmp_path_factory.mktemp("home"))
    environment = os.environ | {"HOME": home, "LD_LIBRARY_PATH": str(prefix / "lib")}
    service = webdriver.FirefoxService(str(prefix / "bin/geckodriver"), env=environment)
    with webdriver.Firefox(options, service) as driver:
        yield driver


def show(browser, folder, *arguments):
    for name, op in [("<b>a", "Sin"), ("b", "Tanh")]:
        (folder / f"{name}.onnxtxt").write_text(MODEL.format(name=HOSTILE, op=op))
    subprocess.run([TOOL, *arguments, "--report", "page.html"], cwd=folder)
    browser.get((folder / "page.html").as_uri())
    assert "<b>a.onnxtxt" in browser.title
    assert browser.find_elements(By.CSS_SELECTOR, "script, img, b, a, link") == []


def texts(parent, selector):
    return [e.get_property("textContent") for e in parent.find_elements(By.CSS_SELECTOR, selector)]


def test_an_optimization_shows_counts_and_drawings(browser, tmp_path):
    show(browser, tmp_path, "<b>a.onnxtxt", "out.onnx", "--check")
    assert texts(browser, "tfoot td")[:3] == ["All", "4", "3"]
    assert texts(browser, "h3") == ["fuse-matmul-add × 1"]
    before, after = browser.find_elements(By.CSS_SELECTOR, "figure svg")
    assert (texts(before, ".node text"), texts(after, ".node text")) == (
        ["MatMul", "Add"],
        ["Gemm"],
    )
    assert HOSTILE in texts(before, ".node title")[1]
    assert before.rect["width"] > 50
    assert after.rect["x"] > before.rect["x"] + before.rect["width"]


def test_a_check_plots_the_error_and_marks_the_culprit(browser, tmp_path):
    show(browser, tmp_path, "check", "<b>a.onnxtxt", "b.onnxtxt")
    assert f"Tanh node '{HOSTILE} 2'" in browser.find_element(By.TAG_NAME, "pre").text
    points = browser.find_elements(By.CSS_SELECTOR, ".plot circle")
    assert [p.get_attribute("class") for p in points] == ["point", "point", "culprit", "point"]
    assert points[2].rect["y"] < points[1].rect["y"] - 100
