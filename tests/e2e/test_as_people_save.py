"""What reaches the route and the app, from files that were saved on Windows."""


def test_the_route_and_the_variables_are_those_that_the_writer_saw(wakegate):
    keys = {"hosts": "B\u00dcCHER.test ", "paths": "/cafe\u0301\u00a0", "env_file": "app.env"}
    app = wakegate.add(**keys)
    wakegate.write()
    wakegate.file.write_text(wakegate.file.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    joined = '\ufeffNAME = Caf\u00e9 \r\n\ufeffSAID="a b"'
    (wakegate.folder / "app.env").write_bytes(joined.encode())
    wakegate.start("run")
    host = {"Host": "xn--bcher-kva.test"}
    assert app.request("/caf%C3%A9/menu", headers=host).status == 200
    (start,) = app.events("start")
    assert (start["env"]["NAME"], start["env"]["SAID"]) == ("Caf\u00e9", "a b")

    wakegate.file.write_text("")
    assert "is empty" in wakegate.cli("reload", code=2).stderr
    assert app.request("/caf%C3%A9", headers=host).status == 200
    assert app.running() == [start["pid"]]
