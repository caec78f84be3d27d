"""Everything around a screen: header, banners, status bar, dialog and toast."""

import htpy as h
from htpy import Node

from traceloupe.ui.components.dialogs import close_dialog
from traceloupe.ui.components.elements import render_button, render_empty_state, render_icon, render_icon_button
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import action, on_click, on_click_lazy
from traceloupe.ui.framework.app import App, Notice, format_error
from traceloupe.ui.framework.jobs import Job
from traceloupe.ui.framework.screens import Panes, find_screen
from traceloupe.ui.layout.header import render_header, render_next_step
from traceloupe.ui.layout.shortcuts import show_shortcuts
from traceloupe.ui.redaction.switch import render_switch

_TONE_ICONS = {
    "info": render_icon("info"),
    "good": render_icon("circle-check"),
    "warn": render_icon("triangle-alert"),
    "bad": render_icon("circle-alert"),
}


def render_slots(app: App) -> dict[str, str]:
    """Return the HTML of each slot in `index.html`, by element id."""
    slots = _render_screen(app)
    slot_views = {
        "header": render_header,
        "banners": _render_banners,
        "status": _render_status_bar,
        "dialog": _render_dialog,
        "toast": _render_toast,
    }
    for slot, view in slot_views.items():
        try:
            slots[slot] = render_to_markup(view(app))
        except Exception as error:
            app.dialog, app.toast = None, Notice(format_error(error), "bad")
            slots[slot] = ""
    return slots


def has_unsaved_work(app: App) -> bool:
    """Whether closing the tab now would lose something that the journal does not hold."""
    if app.storage.buffer.failure:
        return not app.project.is_empty
    return not app.project.is_journaled


def _render_screen(app: App) -> dict[str, str]:
    try:
        content = find_screen(app.route.screen).view(app)
        panes = content if isinstance(content, Panes) else Panes(content)
        return {
            "side": render_to_markup(panes.side),
            "main": render_to_markup(panes.main),
            "aside": render_to_markup(panes.aside),
        }
    except Exception as error:
        back_button = render_button("Back to the queue", href="#/review")
        error_view = render_empty_state(
            render_icon("circle-alert"), "This screen could not be shown", format_error(error), back_button
        )
        return {"side": "", "main": render_to_markup(error_view), "aside": ""}


def _render_banners(app: App) -> Node:
    banners = [
        _render_notice(notice, "banner", on_click(dismiss_banner, topic)) for topic, notice in app.banners.items()
    ]
    if failure := app.storage.buffer.failure:
        text: Node = [h.strong["Your work is not being saved. "], failure, " It lasts only while this tab is open."]
        backup = render_button("Download backup", on_click_lazy("screens.exchange.backup:download_backup"), small=True)
        banners.insert(0, _render_notice(Notice(text, "bad", backup), "banner", None))
    return banners


def _render_toast(app: App) -> Node:
    if app.toast and app.toast.change and app.toast.change is not app.project.history.latest:
        return None
    return _render_notice(app.toast, "toast", on_click(dismiss_toast)) if app.toast else None


def _render_notice(notice: Notice, kind: str, dismiss: dict[str, str] | None) -> Node:
    return h.div(class_=[kind, notice.tone], role="alert" if notice.tone == "bad" else None, data_testid=kind)[
        _TONE_ICONS[notice.tone],
        h.div(".grow")[notice.content],
        notice.button,
        render_icon_button(render_icon("x"), "Dismiss", dismiss) if dismiss else None,
    ]


def _render_dialog(app: App) -> Node:
    if not (dialog := app.dialog):
        return None
    is_redacting = app.preferences.redact_timeline
    return h.div(class_=["dialog", dialog.wide and "wide"], id=f"dialog-{dialog.instance_id}")[
        h.div(".dialog-head")[
            h.h2("#dialog-title")[dialog.title],
            h.p(".hint")["Redact is on. It changes what you see here, not what is saved or sent."]
            if is_redacting
            else None,
        ],
        h.div(".dialog-error", role="alert")[[_TONE_ICONS["bad"], dialog.error] if dialog.error else None],
        h.div(".dialog-body.stack")[dialog.view(app)],
        # Last, so that opening the dialog puts the focus on its first field.
        h.div(".dialog-close")[
            render_icon_button(render_icon("x"), "Close", on_click(close_dialog)),
            render_switch(is_redacting, in_dialog=True),
        ],
    ]


def _render_status_bar(app: App) -> Node:
    state = "failed" if app.storage.buffer.failure else "saved" if app.project.is_saved else "saving"
    return [
        [_render_job(job) for job in app.jobs.values()] or render_next_step(app),
        app.get_cached("save state", state, lambda: render_to_markup(_render_save_state(state))),
    ]


def _render_save_state(state: str) -> Node:
    labels = {"failed": "Not saved", "saved": "Saved in this browser", "saving": "Saving…"}
    return [
        h.span(".save-state", data_testid="save-state", data_state=state)[labels[state]],
        h.button(".status-link", on_click(show_shortcuts), type="button")[h.kbd["?"], "Keys"],
    ]


def _render_job(job: Job) -> Node:
    return h.div(".job", id=f"job-{job.id}", data_testid="job")[
        h.strong[job.title],
        h.progress(aria_label=job.title, max=1000, value=round(1000 * job.done / job.total) if job.total else None),
        h.span(".truncate.muted")[job.detail],
        render_button("Cancel", on_click(cancel_job, job.id), small=True),
    ]


@action
def cancel_job(app: App, job_id: str) -> None:
    if (job := app.jobs.get(job_id)) and job.task:
        job.task.cancel()
        app.notify(f"Cancelled: {job.title}. What was finished is kept.")


@action
def dismiss_banner(app: App, topic: str) -> None:
    app.dismiss_banner(topic)


@action
def dismiss_toast(app: App) -> None:
    app.toast = None
