"""The page's event loop: an event changes the state, the state is rendered, and changes are saved."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

from traceloupe.errors import StorageError
from traceloupe.ui.framework.actions import ActionResult, find_action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import Effects, Host, UserFile
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.layout import frame
from traceloupe.ui.layout.shortcuts import get_active_bindings
from traceloupe.ui.redaction.switch import get_html_filter
from traceloupe.ui.screens.project.projects import get_position_key, handle_broadcast, open_app

SAVE_DELAY_SECONDS = 0.2
RETRY_DELAY_SECONDS = 5
RENDER_INTERVAL_SECONDS = 0.1
"""The minimum interval between renders while a job runs, since rendering takes time from the job."""

ROUTE_ACTIONS = {
    "demo": "screens.project.file_import:load_demo",
    "open": "screens.project.file_import:load_served_files",
}
"""Routes that start an action, with the rest of the path as its arguments."""


class Shell:
    def __init__(self, app: App) -> None:
        self.app = app
        self._rendered_html: dict[str, str] = {}
        self._rendered_route: Route | None = None
        self._encoded_route: Route | None = None
        self._render_handle: asyncio.Handle | None = None
        self._save_handle: asyncio.Handle | None = None
        app.request_render = self._schedule_render
        app.storage.on_change = self._handle_change

    @classmethod
    async def start(cls, host: Host, fragment: str) -> Shell:
        shell = cls(await open_app(host))
        if not fragment and (fragment := host.journal.get(get_position_key(shell.app)) or ""):
            host.update_url(fragment, True)
        shell.navigate(fragment)
        shell._handle_change()
        return shell

    def dispatch(self, binding: str, *value: object) -> None:
        """Run the action in `binding`, an attribute value from `actions.py`, with the element's `value`."""
        name, *args = json.loads(binding)

        def call_action(app: App) -> ActionResult:
            restored = [app.field_placeholders.restore_input(binding, item) for item in value]
            return find_action(name)(app, *restored, *args)

        self._run_action(call_action)

    def handle_key(self, key: str) -> bool:
        """Run the shortcut bound to `key`, and return whether there is one."""
        binding = next((entry for entry in get_active_bindings(self.app) if key in entry.keys), None)
        if binding:
            self._run_action(binding.handler)
        return binding is not None

    def navigate(self, fragment: str) -> None:
        self._run_action(lambda app: self._apply_route(Route.parse(fragment)))

    def handle_drop(self, files: list[UserFile]) -> None:
        self._run_action(lambda app: find_action("screens.project.file_import:drop_files")(app, files))

    def handle_paste(self, text: str) -> None:
        self._run_action(lambda app: find_action("screens.project.file_import:load_pasted_text")(app, text))

    def handle_broadcast(self, key: str, value: bytes) -> None:
        self.app.spawn_task(handle_broadcast(self.app, key, value))

    def save(self) -> None:
        if self._save_handle:
            self._save_handle.cancel()
        self._save_handle = None
        self.app.spawn_task(self._save())

    def render(self) -> None:
        app = self.app
        if self._render_handle:
            self._render_handle.cancel()
        self._render_handle = None
        if app.route != self._rendered_route:
            self._record_route()
        slots = frame.render_slots(app)
        app.field_placeholders.displayed_values.clear()
        if html_filter := get_html_filter(app):
            slots = html_filter.redact_slots(slots)
            if app.route is not self._encoded_route and html_filter.is_private_route(app.route):
                self._encoded_route = app.route
                app.host.update_url(app.route.encoded_fragment, True)
        changed = {slot: html for slot, html in slots.items() if self._rendered_html.get(slot) != html}
        effects, app.effects = app.effects, Effects()
        effects.theme = app.preferences.theme
        effects.has_unsaved_work = frame.has_unsaved_work(app)
        effects.draft_scope = app.project.info.id + Route(app.route.screen, app.route.parts).fragment
        effects.is_busy = app.is_busy
        self._rendered_html = slots
        app.host.render_slots(changed, effects)

    def _record_route(self) -> None:
        app = self.app
        if not self._rendered_route or app.route.screen != self._rendered_route.screen:
            app.list_revision += 1
            if app.route.screen != "review":
                # Clear success banners on leaving Review. Warnings remain until they are dismissed.
                app.banners = {topic: notice for topic, notice in app.banners.items() if notice.tone != "good"}
        self._rendered_route = app.last_routes[app.route.screen] = app.route
        if app.route.screen == "review":
            with suppress(StorageError):
                app.host.journal.set(get_position_key(app), app.route.fragment)

    def _apply_route(self, route: Route) -> ActionResult:
        if route.screen in ROUTE_ACTIONS:
            self.app.route = route
            self.app.set_route(Route(), replace=True)
            return find_action(ROUTE_ACTIONS[route.screen])(self.app, *route.parts[:1])
        if route.screen != self.app.route.screen:
            self.app.close_dialog()
        self.app.route = route
        return None

    def _run_action(self, handler: Callable[[App], ActionResult]) -> None:
        self.app.field_placeholders.typed_values = {}
        if self.app.dialog:
            self.app.dialog.error = ""
        try:
            if (result := handler(self.app)) is not None:
                self.app.spawn_task(result)
        except Exception as error:
            self.app.report_error(error)
        # At once rather than scheduled, so that the result is in the very next frame.
        self.render()

    def _schedule_render(self) -> None:
        if not self._render_handle:
            loop = asyncio.get_running_loop()
            self._render_handle = (
                loop.call_later(RENDER_INTERVAL_SECONDS, self.render) if self.app.jobs else loop.call_soon(self.render)
            )

    def _handle_change(self) -> None:
        self._schedule_save(SAVE_DELAY_SECONDS)
        self._schedule_render()

    def _schedule_save(self, delay: float) -> None:
        if not self._save_handle:
            self._save_handle = asyncio.get_running_loop().call_later(delay, self.save)

    async def _save(self) -> None:
        await self.app.project.save()
        if self.app.storage.buffer.failure:
            self._schedule_save(RETRY_DELAY_SECONDS)
        if self.app.after_save:
            self.app.after_save(self.app)
