"""Certificates for `[control]`, and the flags of a gateway that joins."""

import trustme

from tests.e2e.lives import hooks_for
from tests.support.ports import free_port

AUTHORITY, STRANGERS = trustme.CA(), trustme.CA()


def write_identity(folder, role, *names, issuer=AUTHORITY, trusts=AUTHORITY, **options):
    """Gives the paths, under the keys of `[control]`. The certificate's file has the key too."""
    issued = issuer.issue_cert(*names, common_name=role, **options)
    files = {f"{role}.pem": issued.private_key_and_cert_chain_pem, f"{role}.ca": trusts.cert_pem}
    for name, content in files.items():
        content.write_to_path(folder / "draft")
        (folder / "draft").replace(folder / name)
    own, authority = (str(folder / name) for name in files)
    return {"cert": own, "key": own, "ca": authority}


def open_control(wakegate, host="127.0.0.1", **keys):
    """Gives the address."""
    files = write_identity(wakegate.folder, "policyd", host)
    wakegate.config["control"] = {"listen": f"{host}:{free_port()}", **files, **keys}
    return wakegate.config["control"]["listen"]


def joining(address, files):
    return "gateway", "--join", address, *(f"--{key}={path}" for key, path in files.items())


def workers(wakegate):
    """The remote ones, as the status has them."""
    listed = wakegate.api.get("services").json()["gateway"]["workers"]
    return [worker for worker in listed if worker["address"]]


def add_hooked(wakegate, host, port, **keys):
    """The recording app, run by hooks, as remote gateways may serve it."""
    app = wakegate.add(upstream=f"{host}:{port}", env={"PORT": port}, **keys)
    app.table["hooks"] = hooks_for(app.app_command(host=host))
    return app
