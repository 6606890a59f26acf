import json

BAD = """[services.blog]
hosts = ["blog.test"]
command = ["no-such-program-anywhere"]
statless = true
"""


def test_a_good_file_is_called_good_and_needs_no_daemon(wakegate):
    wakegate.add("one")
    wakegate.add("two", idle={"enabled": False}, paths=["/a", "/b"])
    wakegate.add("three", idle=False, kind="worker")
    wakegate.write()
    assert wakegate.cli("check").stdout.splitlines() == [
        "wakegate.toml is good: 3 services.",
        "  one: one.test; 1 copy; sleeps after 10 min",
        "  two: two.test/a, two.test/b; 1 copy; never sleeps (idle.enabled is not true)",
        "  three: no route; 1 copy; never sleeps",
    ]
    assert json.loads(wakegate.cli("check", "--json").stdout) == {"problems": []}
    assert not wakegate.state.exists()


def test_a_file_with_no_services_is_seen_to_have_none(wakegate):
    wakegate.file.write_text("[services]")
    assert wakegate.cli("check").stdout == "wakegate.toml is good: 0 services.\n"


def test_a_file_with_a_bom_and_crlf_is_good(wakegate):
    wakegate.add()
    wakegate.write()
    wakegate.file.write_text(wakegate.file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert "is good" in wakegate.cli("check", "-c", wakegate.file).stdout


def test_every_error_gets_a_line_that_starts_with_its_place(wakegate):
    wakegate.file.write_text(BAD)
    done = wakegate.cli("check", code=2)
    program, key = done.stderr.splitlines()
    assert program.startswith("wakegate.toml:3: ") and "no such program" in program
    assert key.startswith("wakegate.toml:4: ") and "stateless" in key
    assert done.stdout == ""


def test_the_errors_are_data_on_request(wakegate):
    wakegate.file.write_text(BAD)
    done = wakegate.cli("check", "--json", code=2)
    _, second = json.loads(done.stdout)["problems"]
    assert (second["file"], second["line"]) == ("wakegate.toml", 4)
    assert second["key"] == "services.blog.statless"
    assert done.stderr == ""


def test_a_missing_file_gets_one_line(wakegate):
    said = wakegate.cli("check", "-c", "nowhere.toml", code=2).stderr
    assert said == "nowhere.toml: cannot be read: No such file or directory\n"
    assert "~ is not expanded" in wakegate.cli("check", "--config=~/x.toml", code=2).stderr
