"""An image is pulled before any wake, from a private registry, and stays the one that it was."""

import json
from base64 import b64encode

import pytest

from tests.e2e.containers import add, on_both, on_docker, serves, until_why
from tests.support.needs import require
from tests.support.ports import accepts
from tests.support.waiting import until

REGISTRY = "localhost:5000"
IMAGE = f"{REGISTRY}/blog"
BCRYPT_OF_OPENSESAME = "$2b$04$dMQQr5B7BAAw.e0mvnHZXugt5yxO3vVZQRBuqzQZi64ZGDeVe8W7m"


@pytest.fixture
def registry(wakegate, host, engine):
    """Gives a folder with the login, as `docker login` leaves it."""
    folder = wakegate.folder
    (folder / "users").write_text(f"reader:{BCRYPT_OF_OPENSESAME}\n")
    config = {
        "version": "0.1",
        "http": {"addr": "127.0.0.1:5000"},
        "storage": {"inmemory": {}},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "users")}},
    }
    (folder / "registry.json").write_text(json.dumps(config))
    if engine.kind == "podman":  # Docker takes plain HTTP on loopback by itself.
        plain = f'[[registry]]\nlocation = "{REGISTRY}"\ninsecure = true\n'
        host.write("/etc/containers/registries.conf.d/test.conf", plain)
        engine.stop()
        engine.start()
    login = {"auths": {REGISTRY: {"auth": b64encode(b"reader:opensesame").decode()}}}
    host.write(folder / "login/config.json", json.dumps(login))
    command = require("docker-registry"), "serve", folder / "registry.json"
    with (folder / "registry.log").open("w") as log, host.spawn(*command, stderr=log) as server:
        try:
            until(lambda: accepts(5000))
            yield folder / "login"
        finally:
            server.kill()
            engine.request("DELETE", f"/images/{IMAGE}?force=1")


def containers(engine):
    return engine.get("/containers/json?all=1")


def publish(engine, login, page, *changes):
    """Leaves it in the registry only."""
    engine.cli("run", "--name=draft", "web:1", "sh", "-c", f"echo {page} >/www/index.html")
    engine.cli("commit", '--change=CMD ["/serve"]', *changes, "draft", IMAGE)
    engine.cli("rm", "draft")
    engine.cli("push", IMAGE, env={"DOCKER_CONFIG": str(login)})
    engine.cli("rmi", IMAGE)


@on_both
def test_it_is_pulled_before_a_wake_and_again_by_digest(kind, wakegate, engine, registry):
    publish(engine, registry, "first")
    app = add(wakegate, image=IMAGE)
    wakegate.env["DOCKER_CONFIG"] = str(wakegate.folder)
    policyd, _ = wakegate.run_apart()
    until_why(app, "if it is private, log in")
    (wakegate.folder / "config.json").write_text((registry / "config.json").read_text())
    [made] = until(lambda: containers(engine))
    assert made["State"] != "running" and app.request().body == b"first\n"
    wakegate.cli("sleep", "app")
    policyd.terminate()
    policyd.wait()
    engine.cli("rm", made["Id"])
    engine.cli("rmi", "--force", made["ImageID"])
    publish(engine, registry, "second")
    wakegate.start("policyd")
    assert app.request().body == b"first\n"
    wakegate.cli("deploy", "app")
    assert app.request().body == b"second\n"
    until(lambda: len(containers(engine)) == 1)


@on_both
def test_a_deploy_pulls_a_moved_tag_and_takes_no_stale_image(kind, wakegate, engine, registry):
    publish(engine, registry, "newer")
    engine.cli("tag", "web:1", IMAGE)
    app = add(wakegate, image=IMAGE)
    wakegate.env["DOCKER_CONFIG"] = str(registry)
    wakegate.run()
    assert serves(app)
    wakegate.cli("deploy", "app")
    assert app.request().body == b"newer\n"
    (registry / "config.json").unlink()
    assert "could not pull" in wakegate.cli("deploy", "app", code=1).stderr
    engine.cli("tag", "web:1", "localhost/homemade:1")
    wakegate.cli("deploy", "app", "--image", "localhost/homemade:1")
    assert serves(app) and "pulling localhost/homemade" not in wakegate.log()
    engine.cli("rmi", "localhost/homemade:1")


@on_both
def test_what_only_previews_could_use_goes_with_the_last_of_them(kind, wakegate, engine, registry):
    publish(engine, registry, "branch", "--change=VOLUME /scratch")
    previews = {"host": "{name}.blog.test", "port": 8080, "volumes": "preview-{name}:/data"}
    wakegate.add("blog", previews=previews)
    wakegate.env["DOCKER_CONFIG"] = str(registry)
    wakegate.run()
    images = {"first": IMAGE, "second": IMAGE, "homemade": "localhost/homemade:1"}
    engine.cli("tag", "web:1", images["homemade"])
    for name, image in images.items():
        wakegate.cli("preview", "up", "blog", name, "--image", image)

    def take_down(name):
        wakegate.cli("preview", "down", "blog", name)
        until(lambda: f"blog.{name}/" not in (wakegate.state / "images.json").read_text())
        return engine.request("GET", f"/images/{images[name]}/json")[0]

    assert len(engine.get("/volumes")["Volumes"]) == 5
    assert [take_down(name) for name in images] == [200, 404, 200]
    assert {each["Name"] for each in engine.get("/volumes")["Volumes"]} == {
        f"preview-{name}" for name in images
    }
    engine.cli("rmi", images["homemade"])


@on_docker
def test_the_image_and_the_unnamed_volumes_of_a_service_outlast_it(wakegate, engine, registry):
    publish(engine, registry, "live", "--change=VOLUME /data")
    app = add(wakegate, image=IMAGE, idle=False)
    wakegate.env["DOCKER_CONFIG"] = str(registry)
    wakegate.run()
    app.until("awake")
    wakegate.cli("retire", "app")
    until(lambda: "app/" not in (wakegate.state / "images.json").read_text())
    assert not containers(engine) and len(engine.get("/volumes")["Volumes"]) == 1
    assert engine.get(f"/images/{IMAGE}/json")


@on_docker
def test_a_pruned_container_is_made_again_and_one_no_longer_needed_removed(wakegate, engine):
    app = add(wakegate, image="web:1")
    add(wakegate, "other", image="web:1")
    policyd, _ = wakegate.run_apart()
    until(lambda: len(containers(engine)) == 2)
    engine.cli("container", "prune", "--force")
    until(lambda: len(containers(engine)) == 2)
    assert serves(app)
    policyd.terminate()
    policyd.wait()
    wakegate.config["services"].clear()
    wakegate.write()
    wakegate.start("policyd")
    until(lambda: not containers(engine))
