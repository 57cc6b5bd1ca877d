"""The manual's code runs, page by page, and the manual names the whole interface."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import betaboost

ROOT = Path(__file__).parents[1]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if code_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_fits_a_model(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile(code_of(page), page.name, "exec"), names)
    models = [value.estimator if name == "study" else value for name, value in names.items()]
    assert any(
        getattr(model, "n_estimators_", 0) for model in models if not isinstance(model, type)
    )


def test_the_readme_shows_what_its_code_prints(capsys):
    exec(code_of(ROOT / "README.md"), {})
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    assert capsys.readouterr().out.startswith(shown)


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"::: betaboost\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert set(listed) == {*betaboost.__all__, "datasets", "plotting"}


def test_the_manuals_examples_give_rs_answers():
    names, reference = {}, json.loads((ROOT / "tests/reference/manual.json").read_text())
    exec(code_of(ROOT / "docs/coming-from-r.md"), names)
    for name, expected in reference.items():
        params = names[name].predict_params(names["cohort"][:20])
        assert_allclose(params.mu, np.ravel(expected["mu"]), atol=1e-5)
        assert_allclose(params.phi, np.ravel(expected["phi"]), rtol=1e-4)
