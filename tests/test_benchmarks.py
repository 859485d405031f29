"""The benchmarks take minutes and are run by hand; this keeps them from rotting unseen."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import numpy as np

import benchmarks
from tests.commands import json_lines


def test_every_benchmark_imports_and_is_part_of_the_one_command():
    modules = {
        each.name: import_module(f"benchmarks.{each.name}")
        for each in pkgutil.iter_modules(benchmarks.__path__)
    }
    parts = modules["__main__"].SPEED | modules["__main__"].ONLY_BY_NAME
    assert {name for name, module in modules.items() if hasattr(module, "run")} <= set(parts) <= set(modules)


def test_the_plain_script_does_the_job_that_it_is_timed_on(shared, tmp_path):
    from benchmarks.plain_script import fit

    folder = shared / "surveys/hummingboard"
    rows = [line.split(",") for line in (folder / "survey.csv").read_text().splitlines()[1:9]]
    table = "".join(f"{folder / file},{x},{y},train\n" for file, x, y, *_ in rows)
    (tmp_path / "survey.csv").write_text("file,x,y,split\n" + table)
    fit(tmp_path / "survey.csv", tmp_path / "model")
    file, x, y, *_ = rows[-1]
    command = [sys.executable, "-m", "benchmarks.plain_script", "locate", tmp_path / "model", folder / file]
    fixes = json_lines(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert len(fixes) > 9
    np.testing.assert_allclose(
        [(fix["x"], fix["y"]) for fix in fixes], [(float(x), float(y))] * len(fixes), atol=0.01
    )
