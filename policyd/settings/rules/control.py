"""The rules for the port on which remote gateways join."""

from policyd.settings.draft import Draft
from policyd.settings.rules.pem import require_paths


def check_control(draft: Draft) -> None:
    given = draft.settings.control.model_fields_set
    if draft.settings.control.listen:
        require_paths(
            draft,
            ("control",),
            cert="policyd's certificate",
            key="its private key",
            ca="the authority that certifies the gateways",
        )
    elif given and "listen" not in given and draft.is_empty("control", "listen"):
        draft.refuse(("control", "listen"), 'add where gateways join, such as ":7443"')
