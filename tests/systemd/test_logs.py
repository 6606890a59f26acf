import json

from tests.support.waiting import until
from tests.systemd.installed import GATEWAY


def test_the_confined_gateway_writes_its_access_log_to_its_folder_or_the_journal(system):
    def log_to(place):
        system.configure()
        file = system.host.path(system.config)
        keys = f'[gateway]\naccess_log = {json.dumps(place)}\naccess_log_format = "json"\n'
        file.write_text(file.read_text().replace("[gateway]\n", keys))
        system.wakegate("reload")
        system.get("steady")

    def journal(priority):
        return system.run("journalctl", "--output=cat", "--unit", GATEWAY, "--priority", priority)

    try:
        log_to(path := "/var/log/wakegate-gateway/access.log")
        file = system.host.path(path)
        assert json.loads(until(lambda: file.exists() and file.read_text()))["service"] == "steady"
        log_to(True)
        until(lambda: '"message":"access"' in journal("info"))
        assert '"message":"access"' not in journal("warning")
    finally:
        system.configure()
