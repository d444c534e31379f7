"""The examples in docstrings and in the manual."""

import doctest
import re

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops
from tests.forked import run_python
from tests.support import ROOT
from tf_warp_ops import addons as tfa

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (tf_warp_ops, tf_warp_ops.layers, tf_warp_ops.losses, tfa.image, tfa.image.utils)
    for name in module.__all__
    if callable(getattr(module, name))
}
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


def check_example(name):
    names = {"np": np, "tf": tf, "tf_warp_ops": tf_warp_ops, "tfa": tfa}
    result = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    )
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_example(name):
    if PUBLIC[name] is tf_warp_ops.accelerate:  # It would last for the other tests.
        run_python(f"from tests.contracts.test_docstrings import check_example; check_example({name!r})")
    else:
        check_example(name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    if "accelerate(" in code:
        run_python(code, cwd=tmp_path)
    else:
        exec(code, {})


def test_the_manual_lists_every_public_name():
    for page, modules in {
        "api.md": (tf_warp_ops, tf_warp_ops.layers, tf_warp_ops.losses, tf_warp_ops.io),
        "migrating.md": (tfa.image, tfa.image.utils, tfa.layers),
    }.items():
        text = (ROOT / "docs" / page).read_text()
        names = [name for module in modules for name in module.__all__ if callable(getattr(module, name))]
        assert not [name for name in names if f"`{name}`" not in text]
