import pytest

from wakegate.documents import read_json
from wakegate.failures import BadFile


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"copies": 2,\n copies: 3}', ":2: not valid JSON"),
        ('{"policy": {"enabled": true, "enabled": false}}', ": enabled: is given twice"),
        ("{}\n{}", ":2: not valid JSON: Extra data"),
        ('{"copies": 2,\n}', "comma"),
        ('{\n// Two for the sale.\n"copies": 2}', ":2: .*remove the comment"),
        ("{\u201ccopies\u201d: 2}", "has a curly quote"),
        ('{\n\u00a0"copies": 2}', ":2: .*has a no-break space"),
        ("```json\n{}\n```", "remove the ```"),
        ("[" * 60_000, ": is nested too deeply"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_json_that_does_not_mean_one_thing_is_not_sent(tmp_path, text, said):
    (file := tmp_path / "body.json").write_text(text)
    with pytest.raises(BadFile, match=said):
        read_json(str(file))


def test_what_is_no_small_file_is_refused(tmp_path):
    for file, said in {tmp_path: "Is a directory", "/dev/zero": "is longer than"}.items():
        with pytest.raises(BadFile, match=said):
            read_json(str(file))
