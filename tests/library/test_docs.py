"""The library's page is complete, and a user's type checker accepts its examples."""

import doctest
import re
import sys

import kaldilat
from tests.support.shell import ROOT

PAGE = (ROOT / "docs" / "library.md").read_text()


def parse_examples():
    text = "\n".join(re.findall(r"(?s)```pycon\n(.*?)```", PAGE))
    return doctest.DocTestParser().get_doctest(text, {}, "library.md", None, 0)


def test_every_public_name_is_on_the_page_and_has_a_docstring():
    methods = [name for name in dir(kaldilat.Lattice) if not name.startswith("_")]
    assert [name for name in [*kaldilat.__all__, *methods] if name not in PAGE] == []
    assert all(getattr(kaldilat, name).__doc__ for name in kaldilat.__all__)
    assert all(getattr(kaldilat.Lattice, name).__doc__ for name in methods if not name.startswith("num_"))


def test_import_loads_nothing_else(sh):
    loaded = "import sys; before = set(sys.modules); import kaldilat; print(*set(sys.modules) - before)"
    assert sh(f'"$KALDILAT_PYTHON" -c "{loaded}"').out.split() == ["kaldilat"]


def test_lattice_work_imports_neither_numpy_nor_click(demo):
    script = (
        "import sys, kaldilat; next(kaldilat.read_lattices('lat.1.gz'))[1].prune(4).mbr(); "
        "print(*{'numpy', 'click'} & set(sys.modules))"
    )
    assert demo(f'"$KALDILAT_PYTHON" -c "{script}"').out.split() == []


def list_public_members():
    for name in kaldilat.__all__:
        value = getattr(kaldilat, name)
        yield name
        if isinstance(value, type) and not issubclass(value, Exception | tuple):
            own = (base for base in value.__mro__ if base.__module__.startswith("kaldilat"))
            yield from (f"{name}.{member}" for base in own for member in vars(base) if member[0] != "_")


def test_types_are_real_without_the_projects_stubs(sh):
    """mypy runs outside the checkout, so it finds the package as it finds any installed one."""
    sh.write("manual.py", "".join(example.source for example in parse_examples().examples))
    members = list(list_public_members())
    sh.write("names.py", "import kaldilat\n" + "".join(f"reveal_type(kaldilat.{name})\n" for name in members))
    sh.write("wrong.py", "import kaldilat\nkaldilat.Lattice().prune('6')\nkaldilat.read_latices\n")
    # Following the imports of the neural extra would take minutes, and no public type depends on them.
    sh.write(
        "mypy.ini",
        "[mypy]\n[mypy-torch.*,transformers.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n",
    )
    report = sh(f"{sys.executable} -m mypy --strict manual.py names.py wrong.py", status=1).out
    assert re.findall(r"(?m)^(\S+): error", report) == ["wrong.py:2", "wrong.py:3"], report
    revealed = re.findall(r'Revealed type is "(.*)"', report)
    assert len(revealed) == len(members)
    # numpy's own types, and an arc given as a plain tuple, hold an Any.
    allowed = r"tuple\[Any, \.\.\.\]|(numpy|_Supports\w+|_NestedSequence|dtype)[\w.]*\[Any\]"
    inner = r"\bAny\b|cython|kaldilat\.(algorithms|models|formats|decoder|kws|core\.(?!errors))"
    assert [kind for kind in revealed if re.search(inner, re.sub(allowed, "", kind))] == []
