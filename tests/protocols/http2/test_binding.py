"""Our declarations of libnghttp2, judged by the C compiler against the library's own header."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import lacking, require

ROOT = Path(__file__).parents[3]
BINDING = ROOT / "protocols/http2/binding.h"
OURS = re.search(r"#ifndef NGHTTP2_H(.*?)#endif", BINDING.read_text(), re.S)[1]
OURS = re.sub(r"/\*.*?\*/", "", OURS)
HEADER = "#include <nghttp2/nghttp2.h>\n"


def complaints(source):
    command = [require("cc"), "-fsyntax-only", "-Werror", "-x", "c", "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True).stderr


def holds(claim):
    return f'_Static_assert({claim}, "{claim}");\n'


def same_type(ours, theirs):
    return holds(f"__builtin_types_compatible_p({ours}, {theirs})")


@pytest.fixture(scope="module", autouse=True)
def header():
    if complaints(HEADER):
        lacking("libnghttp2-dev is not installed")


def test_a_false_claim_would_be_caught():
    assert complaints(HEADER + same_type("int", "nghttp2_nv"))


def test_every_constant_has_its_value():
    constants = re.findall(r"(NGHTTP2_\w+) = (-?\d+)", OURS)
    assert len(constants) == OURS.count("NGHTTP2_")
    assert not complaints(HEADER + "".join(holds(f"{name} == {n}") for name, n in constants))


def test_every_type_has_its_size_and_every_member_its_type_and_offset():
    aliases = re.findall(r"typedef ([\w ]+) (\w+);", OURS)
    records = re.findall(r"typedef (struct|union) \{(.*?)\} (\w+);", OURS, re.S)
    assert len(aliases) + len(records) == OURS.count("typedef")
    source = "#include <stddef.h>\n" + HEADER
    for meaning, name in aliases:
        opaque = meaning.startswith("struct")
        source += f"{name} *a_{name};\n" if opaque else same_type(meaning, name)
    for kind, body, name in records:
        source += f"typedef {kind} {{{body}}} our_{name};\n"
        if name != "nghttp2_frame":  # Of which we declare only the part that all frames share.
            source += holds(f"sizeof(our_{name}) == sizeof({name})")
        for declaration in body.split(";")[:-1]:
            member = re.search(r"(\w+)(\)\(|$)", declaration)[1]
            source += holds(f"offsetof(our_{name}, {member}) == offsetof({name}, {member})")
            source += same_type(*(f"typeof((({t} *)0)->{member})" for t in (f"our_{name}", name)))
    assert not complaints(source)


def test_every_function_has_its_signature():
    check = (
        "#define CHECK(result, name, ...) _Static_assert(__builtin_types_compatible_p("
        "result(__VA_ARGS__), typeof(nghttp2_##name)), #name);\nNGHTTP2_FUNCTIONS(CHECK)\n"
    )
    assert not complaints(f'{HEADER}#include "{BINDING}"\n{check}')


def test_every_callback_has_the_signature_that_its_cast_hides():
    """But for `const` and the sign of bytes, which change nothing in a call."""
    code = (ROOT / "gateway/http2_callbacks.pyx").read_text()
    names = re.findall(r'ctypedef \w+ (\w+) "(\w+)"', BINDING.with_name("library.pxd").read_text())
    callbacks = re.findall(r"callbacks_set_(\w+)\(callbacks, <void\*>(\w+)\)", code)
    assert len(callbacks) == BINDING.read_text().count("session_callbacks_set_")
    source = "#include <inttypes.h>\n#include <stdlib.h>\n#define const\n" + HEADER
    source += "".join(f"typedef {theirs} {ours};\n" for ours, theirs in names if ours != "Api")
    for role, function in callbacks:
        result, parameters = re.search(rf"cdef (\w+) {function}\((.*?)\) exc", code, re.S).groups()
        parameters = " ".join(parameters.replace("char*", "uint8_t*").split()).rstrip(",")
        source += same_type(f"{result} (*)({parameters})", f"nghttp2_{role}")
    assert not complaints(source)
    assert set(re.findall(r"except\?? (-\d\d+)", code)) == {"-902"}  # CALLBACK_FAILURE
