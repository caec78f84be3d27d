"""Options stored in the URL query, so that Back from the queue returns to the same chart."""

from dataclasses import replace

from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App


@action
def set_route_option(app: App, value: str, name: str) -> None:
    app.set_route(replace(app.route, query=app.route.query | {name: value}), replace=True)
