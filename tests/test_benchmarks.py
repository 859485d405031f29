"""The benchmarks take minutes and are run by hand; this keeps them from rotting unseen."""

import math
import os
import pkgutil
from importlib import import_module
from unittest import mock

import numpy as np
import pytest

import benchmarks
from benchmarks import plain_script
from tests.commands import json_lines
from training.survey.survey import read_survey


def test_every_benchmark_imports_and_is_part_of_the_one_command():
    with mock.patch.dict(os.environ):
        modules = {
            each.name: import_module(f"benchmarks.{each.name}")
            for each in pkgutil.iter_modules(benchmarks.__path__)
        }
    runnable = {name for name, module in modules.items() if {"run", "main"} & vars(module).keys()}
    assert runnable - {"__main__", "on_socket"} == set(
        modules["__main__"].SPEED | modules["__main__"].ONLY_BY_NAME
    )


@pytest.mark.slow
def test_the_plain_script_does_the_job_that_it_is_timed_on(shared, tmp_path, capsys):
    survey = read_survey(shared / "surveys/hummingboard/survey.csv")
    plain_script.fit(survey.path, tmp_path / "model")
    centre, errors_m, guesses_m = np.mean([each.place for each in survey.train], axis=0), [], []
    for recording in survey.test:
        plain_script.locate(tmp_path / "model", recording.file)
        fixes = json_lines(capsys.readouterr().out)
        assert fixes
        errors_m += [math.dist((fix["x"], fix["y"]), recording.place) for fix in fixes]
        guesses_m.append(math.dist(centre, recording.place))
    assert np.mean(errors_m) < 0.7 * np.mean(guesses_m)
