import json

import pytest
import trio

from policyd.docker import OWNER_LABEL
from policyd.runtimes import Runtimes
from policyd.runtimes.containers.pin_file import Pin
from policyd.runtimes.containers.pins import Pins
from policyd.runtimes.containers.recipe import recipe
from policyd.runtimes.containers.registry import registry_of, repository_of
from policyd.runtimes.containers.vantage import Vantage
from policyd.runtimes.interface import StartFailed
from policyd.runtimes.placement import Placement

DOCKER = Vantage(podman=False, rootless=False, oci_runtime="runc", own=None)
NAMES = ["images.json", "images.json.spare"]


def pins_of(rig):
    return json.loads((rig.folder / "images.json").read_text())["pins"]


async def test_the_keys_of_the_service_shape_the_container(yard, rig):
    (rig.folder / "site").mkdir()
    (rig.folder / "site/page").write_text("mounted")
    script = "echo $(id -u) $PORT {port} $MODE $(cat /site/page); exec httpd -f -p {port}"
    keys = {"env": {"MODE": "a=b"}, "user": "1234", "memory_mb": 64, "cpu_millicores": 500}
    service = yard.image(script, port=8081, volumes=[f"{rig.folder}/site:/site:ro"], **keys)
    copy = await yard.ready(service)
    [name] = yard.names()
    assert await yard.cli("logs", name) == "1234 8081 8081 a=b mounted"
    [made] = json.loads(await yard.cli("inspect", name))
    host = made["HostConfig"]
    assert (host["Memory"], host["NanoCpus"]) == (64 * 2**20, 5 * 10**8)
    assert "10m" in json.dumps(host["LogConfig"]).lower() and not host["PortBindings"]
    assert not any(label.startswith("wakegate.") for label in made["Config"]["Labels"])
    assert (await rig.runtimes.engine.containers())[0].made_by_wakegate
    await copy.stop()
    # With no init, httpd would not have got the signal, and would have been killed.
    assert yard.inspect(name)["State"]["ExitCode"] == 128 + 15


async def test_the_stop_signal_and_time_hold_even_if_changed_during_the_run(yard):
    traps = "trap 'echo one; exit' USR1; trap 'echo two' USR2"
    script = f"{traps}; httpd -p 8080; while :; do sleep 0.05; done"
    service = yard.image(script, stop_signal="USR1")
    await (await yard.ready(service)).stop()
    copy = await yard.ready(service)
    copy.follow(yard.image(script, stop_signal="USR2", stop_seconds=1))
    await copy.stop()
    [name] = yard.names()
    assert (await yard.cli("logs", name)).split() == ["one", "two"]
    assert yard.inspect(name)["State"]["ExitCode"] == 137


async def test_the_container_is_kept_between_wakes_and_made_again_after_a_prune(yard, rig):
    service, ids = yard.image(), []
    for prune in (False, False, True):
        await yard.prepare(service)
        if prune:
            await yard.cli("container", "prune", "--force")
        await (copy := rig.plan(service)).start()
        ids.append(copy.describe()["container_id"])
        await copy.stop()
    assert ids[0] == ids[1] != ids[2]


async def test_the_container_is_made_again_with_its_network(docker):
    service = docker.image(network="inner")
    await docker.cli("network", "create", "inner")
    await (await docker.ready(service)).stop()
    await docker.cli("network", "rm", "inner")
    await docker.cli("network", "create", "--subnet=10.9.0.0/24", "inner")
    assert (await docker.ready(service)).addresses == ("10.9.0.2",)


async def test_the_pin_outlasts_a_restart_and_a_moved_tag_but_not_a_change(yard, rig):
    async def image_of(service):
        await yard.prepare(service)
        [name] = yard.names()
        image = yard.inspect(name)["Image"]
        await yard.cli("rm", name)
        return image

    await yard.cli("tag", "web:1", "moving:1")
    first = await image_of(yard.image(image="moving:1"))
    await yard.cli("tag", "python:1", "moving:1")
    rig.restart()
    assert await image_of(yard.image(image="moving:1")) == first
    assert await image_of(yard.image(image="moving:1", env={"A": "1"})) != first
    await yard.cli("rmi", "moving:1")


async def test_tidying_removes_only_our_stopped_containers_that_nothing_needs(yard, rig):
    (elsewhere := rig.folder / "elsewhere").mkdir()
    neighbour = Runtimes(rig.output, Placement(), elsewhere, rig.nursery)
    neighbour.docker = rig.docker
    kept, gone = yard.image(), yard.image(volumes=["data:/data"])
    await neighbour["image"].prepare("gone", gone)
    await yard.prepare(kept, "kept")
    installation = json.loads((rig.folder / "images.json").read_text())["installation"]
    await yard.cli("create", f"--label={OWNER_LABEL}={installation}", "--name=heir", "web:1")
    spared = yard.names()
    busy = await yard.ready(kept, "busy")
    await yard.prepare(gone, "gone")
    rig.restart()
    rig.runtimes.tidy([("kept", kept)])
    await rig.until(lambda: len(pins_of(rig)) == 2)
    assert yard.names() == sorted([*spared, busy.describe()["container"]]) and await busy.locate()
    await busy.stop()
    await rig.until(lambda: len(pins_of(rig)) == 1)
    assert yard.names() == spared and "data" in await yard.cli("volume", "ls")


async def test_tidying_goes_by_index_and_keeps_the_output_of_what_it_removes(docker, rig):
    script = "echo copy $WAKEGATE_REPLICA_INDEX; exec httpd -f -p 8080"
    service = docker.image(script, copies=2)
    await docker.prepare(service)
    first, second = (rig.plan(service, index=index) for index in range(2))
    for copy in (first, second):
        await copy.start()
        await rig.located(copy)
    rig.runtimes.tidy([("app", docker.image(script))])
    await second.stop()
    await rig.until(lambda: docker.names() == [first.describe()["container"]])
    chunks = docker.runtime(service).logs("app", service, 10, False)
    assert b"".join([chunk async for chunk in chunks]) == b"copy 1\ncopy 0\n"


async def test_tidying_costs_nothing_if_no_image_was_ever_used(rig):
    rig.runtimes.tidy([("app", rig.service("true"))])
    await trio.lowlevel.checkpoint()
    assert not rig.runtimes and not rig.nursery.child_tasks


@pytest.mark.parametrize("damage", [b"{", b"", b'{"installation": "\xff"}', None])
@pytest.mark.parametrize("victims", [NAMES, NAMES[::-1]], ids=" then ".join)
async def test_either_file_of_pins_is_mended_from_the_other(tmp_path, victims, damage):
    pins, pin = Pins(tmp_path / NAMES[0]), Pin("id", None)
    await pins.put("app/1", pin)
    for file in (tmp_path / name for name in victims):
        file.unlink() if damage is None else file.write_bytes(damage)
        again = Pins(tmp_path / NAMES[0])
        assert (again.installation, again.get("app/1")) == (pins.installation, pin)


async def test_a_previews_image_is_not_disposed_of_while_a_service_has_it(tmp_path):
    pins, preview = Pins(tmp_path / NAMES[0]), {"app.one/1"}
    await pins.put("app.one/1", Pin("id", None, disposable=True))
    assert pins.disposable_with(preview) == {"id"}
    await pins.put("app/1", Pin("id", None))
    assert not pins.disposable_with(preview)
    await pins.drop(preview, unless=lambda _: False)
    assert not pins.disposable_with({"app/1"})


async def test_pins_that_are_damaged_beyond_that_are_named_with_the_mend(rig):
    (rig.folder / "images.json").write_text("{")
    with pytest.raises(StartFailed, match=r"images\.json and its spare are damaged; restore"):
        await rig.runtimes["image"].prepare("app", rig.service(image="web:1"))


async def test_a_runtime_or_gpu_that_the_engine_lacks_is_never_silently_left_out(yard):
    with pytest.raises(StartFailed, match="runsc"):
        await yard.start(yard.image(oci_runtime="runsc"))
    with pytest.raises(StartFailed, match="gpu"):
        await yard.start(yard.image(gpus="all"))


async def test_only_a_rootless_engine_publishes_the_port_and_only_on_loopback(rig):
    service = rig.service(image="web:1", port=80, gpus=["0", "1"])
    host = recipe("id", service, DOCKER)["HostConfig"]
    assert "PortBindings" not in host and host["DeviceRequests"][0]["DeviceIDs"] == ("0", "1")
    host = recipe("id", service, DOCKER._replace(rootless=True))["HostConfig"]
    assert host["PortBindings"] == {"80/tcp": [{"HostIp": "127.0.0.1", "HostPort": ""}]}


@pytest.mark.parametrize(
    ("image", "registry", "repository"),
    [
        ("blog", "docker.io", "blog"),
        ("team/blog:3", "docker.io", "team/blog"),
        ("localhost:5000/blog", "localhost:5000", "localhost:5000/blog"),
        ("example.com/a/b:1@sha256:ab", "example.com", "example.com/a/b"),
    ],
)
def test_the_parts_of_the_name_of_an_image(image, registry, repository):
    assert (registry_of(image), repository_of(image)) == (registry, repository)


async def test_attempts_that_race_to_make_the_container_all_get_the_same(yard):
    service = yard.image()
    await yard.prepare(service)
    await yard.cli("rm", *yard.names())
    async with trio.open_nursery() as nursery:
        for _ in range(4):
            nursery.start_soon(yard.prepare, service)
    assert len(yard.names()) == 1


@pytest.mark.parametrize("restarts", [False, True])
async def test_nothing_of_a_removed_service_reaches_the_next_of_its_name(yard, rig, restarts):
    service = yard.image("echo private; exec httpd -f -p 8080")
    lingering = await yard.ready(service)
    [old] = yard.names()
    rig.runtimes.tidy([])
    rig.runtimes.tidy([("app", service)])
    if restarts:
        await rig.until(lambda: json.loads((rig.folder / "images.json").read_text())["tenures"])
        rig.restart()
        rig.runtimes.tidy([("app", service)])
    await yard.prepare(service)
    [new] = set(yard.names()) - {old}
    assert not b"".join(
        [text async for text in yard.runtime(service).logs("app", service, 9, False)]
    )
    await lingering.stop()
    await rig.until(lambda: yard.names() == [new])
    assert not rig.output.tail("app", 9)


async def test_a_change_asks_the_engine_only_about_what_it_has_made_needless(docker, rig):
    kept, gone, lists = docker.image(), docker.image(), []
    await docker.prepare(kept, "kept")
    await docker.prepare(gone, "gone")
    engine, containers = rig.runtimes.engine, rig.runtimes.engine.containers

    async def noted(label):
        lists.append([each.name for each in await containers(label)])
        return await containers(label)

    engine.containers = noted
    rig.runtimes.tidy([("kept", kept), ("gone", gone)])
    await rig.until(lambda: lists)
    rig.runtimes.tidy([("kept", docker.image()), ("gone", gone), ("new", docker.image())])
    rig.runtimes.tidy([("kept", kept)])
    await rig.until(lambda: len(pins_of(rig)) == 1)
    assert len(lists[0]) == 2 and not any("kept" in name for names in lists[1:] for name in names)
    assert [name.split("-")[1] for name in docker.names()] == ["kept"]


async def test_a_preview_keeps_its_image_through_a_change_that_is_no_deploy(docker, rig):
    await docker.cli("tag", "web:1", "moving:1")
    old, new = (docker.image(image="moving:1", env={"A": a}).as_deploy("1") for a in "12")
    await docker.prepare(old, "app.one")
    image = docker.runtime(old).image_id("app.one", old)
    await docker.cli("tag", "python:1", "moving:1")
    rig.restart()
    docker.runtime(new)
    rig.runtimes.tidy([("app.one", new)])
    await rig.until(lambda: list(pins_of(rig)) == [f"app.one/{new.fingerprint()}"])
    rig.restart()
    await docker.prepare(new, "app.one")
    assert [docker.inspect(name)["Image"] for name in docker.names()] == [image]
    await docker.cli("rmi", "moving:1")
