"""The Python examples of release 0.1.0's manual run, and the present manual's import what exists."""

import ast
import json
import re
from pathlib import Path

import pytest

from stillheart.cli import main

ROOT = Path(__file__).parents[2]
RELEASED_EXAMPLES = dict(
    re.findall(
        r"## (\w+)\n\n```python\n(.*?)```",
        (ROOT / "tests/fixtures/version_1/examples.md").read_text(),
        re.DOTALL,
    )
)
pytestmark = pytest.mark.slow


def run_example(name, replacements=(), **variables):
    code = RELEASED_EXAMPLES[name]
    for old, new in replacements:
        assert old in code
        code = code.replace(old, new)
    exec(code, variables)
    return variables


def test_bag_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    variables = run_example("read_bag")
    assert len(variables["poses"].stamps) > 100 and variables["motion"].duration > 10
    assert len(variables["grip"]["/MTMR/gripper/measured_js"]["position"]) > 100
    assert variables["message"].format


def test_control_loop_example():
    assert run_example("own_loop")["error"] < 0.0003


def test_controller_subclass_example(tmp_path, monkeypatch):
    (tmp_path / "released_lab.py").write_text(RELEASED_EXAMPLES["my_lab"])
    monkeypatch.syspath_prepend(tmp_path)
    words = ["--motion", "heart", "--motion-duration", "8", "--controller", "released_lab:Damped"]
    assert main(["evaluate", *words, "--out", str(tmp_path / "scores.json")]) == 0
    rows = {row["controller"]: row for row in json.loads((tmp_path / "scores.json").read_text())["results"]}
    assert rows["released_lab:Damped"]["rmse_mm"] < rows["none"]["rmse_mm"]


def test_gesture_example(capsys):
    run_example("recognise_gestures")
    assert len(set(re.findall(r"\bG\d+", capsys.readouterr().out))) >= 4


def test_training_examples_with_a_small_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_recipe = 'PRESETS["paper"].replace_values(SMALL_BUDGET), seeds=1'
    replacements = [('PRESETS["paper"], seeds=10', small_recipe), ('"loky"', '"sequential"')]
    variables = run_example("compare_learners", replacements, SMALL_BUDGET={"updates": 2})
    assert len(variables["rows"]) >= 4 and any(Path("runs/ten").rglob("*.onnx"))
    run_example("own_learner", [("10_000", "110")], **variables)


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("*.md")), ids=lambda page: page.name)
def test_present_examples_import_existing_names(page):
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        imports = [node for node in ast.parse(code).body if isinstance(node, ast.Import | ast.ImportFrom)]
        exec(compile(ast.Module(imports, []), page.name, "exec"), {})
