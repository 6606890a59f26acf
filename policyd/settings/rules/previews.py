"""The rules for a previews table itself. What it makes is checked as any service is."""

from policyd.settings.draft import Draft
from policyd.settings.previews import could_meet
from policyd.settings.rules.keys import ServiceKeys
from policyd.settings.wording import dotted


def check_patterns(draft: Draft) -> None:
    """No name that one project's pipeline picks may give it a host of another's."""
    owners: dict[str, str] = {}
    for name, service in draft.settings.services.items():
        if not (service.previews and (pattern := service.previews.host)):
            continue
        if rival := next((other for other in owners if could_meet(pattern, other)), None):
            reason = f"{dotted(('services', owners[rival], 'previews'))} has {rival}"
            key = ("services", name, "previews", "host")
            draft.refuse(key, f"{reason}, and some host would fit both; change one")
        owners[pattern] = name


class PreviewRules(ServiceKeys):
    def check(self) -> None:
        service, previews = self._service, self._service.previews
        if previews is None:
            return
        if service.kind == "worker":
            self._refuse("previews", "a worker takes no traffic, so it has no previews; remove it")
            return
        if self._lacks("previews.host"):
            self._refuse("previews.host", 'add the host of each, such as "{name}.blog.example.com"')
        elif service.tls == "acme" and self._draft.is_empty("acme", "dns_hook"):
            self._refuse(
                "previews.host",
                "previews share the service's certificate, which needs a wildcard for them;"
                " set acme.dns_hook, or use tls = { cert, key }",
            )
        if self._lacks("port") and self._lacks("previews.port"):
            self._refuse("previews.port", "add the port that they listen on inside the container")
        self._forbid(("previews.access.ca",), "they share the service's access.ca; remove it")
        for key, volume in self._items("previews.volumes", previews.volumes):
            if str(volume).startswith("{name}"):
                reason = 'whoever names a preview would pick the volume; begin it "preview-{name}"'
                self._draft.refuse(key, reason)
        for key, other in self._items("previews.depends_on", previews.depends_on):
            if other == self._name:
                self._draft.refuse(key, "a preview cannot depend on its own production; remove it")
