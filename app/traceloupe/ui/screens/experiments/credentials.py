"""The fields for an endpoint's headers and auth context."""

import htpy as h
from htpy import Node

from traceloupe.ui.components.elements import (
    render_field,
    render_textarea,
)
from traceloupe.ui.framework.actions import on_input
from traceloupe.ui.screens.experiments.draft import (
    Credentials,
    set_credential,
)


def render_credential_fields(credentials: Credentials, is_live: bool = False) -> Node:
    def render_credential_input(name: str, example: str) -> Node:
        attrs = [on_input(set_credential, name)] if is_live else []
        attributes = {"class": "mono", "autocomplete": "off", "spellcheck": "false", "placeholder": example}
        return render_textarea(getattr(credentials, name), attributes, *attrs, name=name, rows=2)

    return h.div(".columns")[
        render_field(
            "Headers", render_credential_input("headers", "Authorization: Bearer …"), "One a line. Never saved."
        ),
        render_field(
            "Auth context",
            render_credential_input("auth", '{"auth": {"uid": "u1"}}'),
            "JSON, sent as “context”. Of this, Genkit's own server sees only auth.apiKey. Never saved.",
        ),
    ]
