import re

from tests.support.shell import ROOT


def test_no_kernel_keeps_a_reference_to_a_temporary():
    """Cython compiles `vector[index] if condition else 0` to a pointer to a short-lived 0."""
    generated = [
        path
        for path in (ROOT / "build/cython").rglob("*.cpp")
        if (ROOT / path.relative_to(ROOT / "build/cython")).with_suffix(".py").exists()
    ]
    assert generated
    dangling = []
    for path in generated:
        for function in path.read_text().split("\n}\n"):
            for name in re.findall(r"__Pyx_FakeReference<.*> (__pyx_t_\d+);", function):
                values = re.findall(rf"^ *{name} = (.*);", function, re.M)
                dangling += [
                    (path.stem, value) for value in values if not re.search(r"(\]|back\(\))\)?$", value)
                ]
    assert dangling == []


def test_no_declaration_file_embeds_c():
    """A string at the start of a `cdef extern` block is verbatim C."""
    declarations = {path.name: path.read_text("utf-8") for path in (ROOT / "kaldilat").rglob("*.pxd")}
    assert [name for name, text in declarations.items() if re.search(r"cdef extern.*:\s+r?[\"']", text)] == []
