import json

import pytest

from wakegate.failures import BadFile
from wakegate.manifest import Manifest

YAML = "name: shop\nmemoryMB: 512\nscaling:\n  copies: 2\n  stateless: true\n"
DATA = {"name": "shop", "memoryMB": 512, "scaling": {"copies": 2, "stateless": True}}
BOMB = "memoryMB: &a0 [x, x]\n" + "".join(
    f"k{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 100)
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "m").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Manifest("m")

    return read


@pytest.mark.parametrize(
    "content",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n"),
        f"# ours\n---\n{YAML}---\n",
        YAML.replace("512", '"512"').replace("true", "'true'"),
        YAML.replace("true", "Yes").replace("512", "512.0"),
        YAML.replace(" ", "\N{NO-BREAK SPACE}"),
        YAML.replace("\n", "\t\n").replace("512", "512\t# plenty"),
        json.dumps(DATA, separators=(",", ":")),
        "\ufeff" + json.dumps(DATA, indent="\t").replace("\n", "\r\n"),
    ],
)
def test_a_manifest_means_the_same_however_it_is_saved(read, content):
    assert read(content).values == {
        "name": "shop",
        "memory_mb": 512,
        "copies": 2,
        "stateless": True,
    }


def test_null_lifts_a_limit_and_a_quoted_false_confirms_nothing(read):
    manifest = read('name: 2024\nmemoryMB: null\nscaling: {stateless: "false"}')
    assert manifest.values == {"name": "2024", "memory_mb": None, "stateless": False}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "m: is empty"),
        ("# nothing\n", "m: is empty"),
        (YAML.encode("utf-16"), "m: not UTF-8 text"),
        (YAML.encode("utf-16-le"), "m: not UTF-8 text"),
        ("#" * 70_000, "m: is longer than 64 KiB"),
        ("scaling:\n\tcopies: 2", "m:2: not valid YAML or JSON: found a tab; use spaces"),
        ('{"memoryMB": 1', "m:1: not valid YAML or JSON"),
        ('{\n// Ours.\n"name": "a",\n"memoryMB": 1}', "remove the comment"),
        ('// Ours.\n{\n"name": "a"}', "remove the comment"),
        (f"```yaml\n{YAML}```", "remove the ```"),
        ("name: a\x1b", "m:1: has a control character"),
        (r'name: "\UFFFFFFFF"', "m: has an escape that stands for no character"),
        ("[" * 600, "m: is nested too deeply"),
        (f"{YAML}---\n{YAML}", "m:7: a second document begins"),
        (YAML + "  copies: 3", "m:6: scaling.copies: is already given on line 4"),
        ('{"memoryMB": 1,\n"memoryMB": 2}', "m:2: memoryMB: is already given on line 1"),
        ("- a", "m:1: found a list; allowed `key: value` for name, memoryMB"),
        ("scaling: 3", "m:1: scaling: found '3'; allowed `key: value` for copies"),
        ("memory_mb: 1", "m:1: memory_mb: unknown key; did you mean memoryMB?"),
        ("memory: 1", "did you mean memoryMB?"),
        ("copies: 1", "did you mean copies under scaling?"),
        ("scaling.copies: 1", "did you mean copies under scaling?"),
        ("scaling: {memoryMB: 1}", "did you mean memoryMB at the top level?"),
        ("scaling: {maxCopys: 1}", "scaling.maxCopys: unknown key; did you mean maxCopies?"),
        ("apiVersion: v1", "unknown key; allowed name, memoryMB, cpuMillicores, scaling"),
        ("memoryMB: 512Mi", "m:1: memoryMB: found '512Mi'; allowed a plain whole number"),
        ("memoryMB: 1.000", "found '1.000'"),
        ("memoryMB: 010", "found '010'"),
        ("memoryMB:", "found nothing"),
        ("scaling: {copies: true}", "found 'true'; allowed a plain whole number"),
        ("scaling: {copies: null}", "found 'null'"),
        ("scaling: {stateless: 1}", "found '1'; allowed true or false"),
        ("name: ../tokens", "allowed the name of a service"),
        ("name: !!python/object/apply:os.getpid []", "found a list"),
        ("&self {scaling: *self}", "scaling.scaling: unknown key"),
        (BOMB, "m:1: memoryMB: found a list"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_manifest_is_told_by_its_place_and_key(read, content, said):
    with pytest.raises(BadFile) as refusal:
        read(content)
    assert said in str(refusal.value)


def test_every_problem_is_told_at_once(read):
    with pytest.raises(BadFile) as refusal:
        read('memoryMB: x\n"a\\nb": 1\nscaling:\n  enabled: maybe')
    assert [line[:4] for line in str(refusal.value).splitlines()] == ["m:1:", "m:2:", "m:4:"]


@pytest.mark.parametrize(
    ("key", "name"),
    [("concurrentWorkers", "concurrent_workers"), ("acknowledgedJobs", "acknowledged_jobs")],
)
def test_each_confirmation_of_a_worker_stands_alone(read, key, name):
    assert read(f"scaling: {{{key}: true}}").values == {name: True}
