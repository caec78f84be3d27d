"""Splitting an audit among reviewers, and the files that carry it out and back."""

import htpy as h
from htpy import Node

from traceloupe.audits.audit import AUDITS, Audit
from traceloupe.errors import InputError
from traceloupe.exchange.share.document import Share
from traceloupe.formatting import build_slug, format_count
from traceloupe.reports.charts import render_bar
from traceloupe.services.audits import parts, projects
from traceloupe.services.audits.questions import list_questions
from traceloupe.team.rounds import parse_reviewer_names
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_button, render_field, render_file_button, render_icon, render_table
from traceloupe.ui.framework.actions import action, on_click, on_files
from traceloupe.ui.framework.app import App, Notice
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.monitor.audits.state import build_audit_route, get_summaries, require_audit

MAX_FILE_BYTES = 200 << 20


@action
async def split_audit(app: App, audit_id: str) -> None:
    audit = require_audit(app, audit_id)
    pending_count = min(summary.pending_count for summary in get_summaries(app, audit))
    names = h.input(name="names", value=", ".join(audit.reviewers), required=True, autofocus=True, autocomplete="off")
    body = [
        h.p[f"Each reviewer gets an equal part of the {format_count(pending_count, 'conversation')} not yet read."],
        render_field("Reviewers", names, "Their names, with commas between them. Include yours to take a part."),
    ]
    if (form := await request_form(app, "Split the audit", body, "Split")) is None:
        return
    reviewers = parse_reviewer_names(form["names"])
    if len(reviewers) > pending_count:
        raise InputError(f"{format_count(pending_count, 'conversation')} would leave a reviewer with none.")
    projects.split_audit(app.project, require_audit(app, audit_id), reviewers)


def render_reviewers(app: App, audit: Audit) -> Node:
    def render_row(reviewer: str) -> list[Node]:
        questions = list_questions(app.project, audit, reviewer)
        done_count = sum(not question.is_pending for question in questions)
        bar = render_bar(done_count / len(questions), color="good" if done_count == len(questions) else "accent")
        buttons = h.div(".row.audit-actions")[
            render_button("Read here", href=build_audit_route(audit.id, reviewer=reviewer).fragment, small=True),
            render_button(
                [render_icon("send"), "Send part"],
                on_click(send_part, audit.id, reviewer),
                small=True,
                disabled=done_count == len(questions),
                aria_label=f"Send part to {reviewer}",
            ),
        ]
        return [h.bdi[reviewer], h.div(".team-meter")[bar, h.span[f"{done_count:,} of {len(questions):,}"]], buttons]

    if not audit.reviewers:
        return None
    merge = render_file_button(
        [render_icon("merge"), "Merge returned answers"],
        on_files(open_audit_files),
        multiple=True,
        data_testid="merge-audit",
    )
    header: list[Node] = ["Reviewer", "Answers", h.span(".visually-hidden")["Next"]]
    return [render_table(header, map(render_row, audit.reviewers), numeric=[2]), h.div(".row")[merge]]


@action
async def send_part(app: App, audit_id: str, reviewer: str) -> None:
    from traceloupe.ui.screens.share.outbox import SEND_BUTTON_ID, prepare_share, show_outbox

    audit = require_audit(app, audit_id)
    text = "Redacted and blind: it has no labels, judge verdicts or metadata. They answer, and return one file."
    show_outbox(app, f"Part for {reviewer}", lambda _: h.p(".muted")[text])
    await prepare_share(app, lambda builder: parts.build_part_share(builder, audit, reviewer))
    app.focus(SEND_BUTTON_ID)


async def open_part(app: App, share: Share) -> None:
    audit = await parts.import_part(app.project, share)
    app.set_route(build_audit_route(audit.id, reviewer=audit.items[0].reviewer))


@action
def download_audit(app: App, audit_id: str) -> None:
    audit = require_audit(app, audit_id)
    sender = audit.items[0].reviewer if parts.is_part(audit) else app.route.query.get("reviewer", "")
    name = f"audit-{audit.created_at:%Y-%m-%d}{f'-from-{build_slug(sender)}' if sender else ''}.json"
    app.host.download(name, projects.export_audit(app.project, audit))
    app.notify(f"Saved {name}. It holds ids, categories and answers, and no conversations.", "good")


@action
async def open_audit_files(app: App, files: list[UserFile]) -> None:
    results, error_messages, existing_ids = [], [], set(app.project[AUDITS])
    for file in files:
        try:
            if file.size > MAX_FILE_BYTES:
                raise InputError(f"{file.name} is over {MAX_FILE_BYTES >> 20} MB, too large for an audit.")
            results.append(parts.import_audit_or_part(app.project, await file.read(), file.name))
        except InputError as error:
            error_messages.append(str(error))
    if not results:
        raise InputError(" ".join(error_messages))
    app.banners.pop("audit merge", None)
    if error_messages:
        app.banners["audit merge"] = Notice([h.strong["Not everything was merged. "], " ".join(error_messages)], "warn")
    last, added_count = results[-1], sum(result.added_answer_count for result in results)
    if last.reviewer or not (last.audit.id in existing_ids or last.audit.reviewers):
        app.set_route(build_audit_route(last.audit.id, reviewer=last.reviewer))
        return
    app.navigate("monitor", last.audit.categories[0].id)
    if added_count:
        notify_undoable(app, f"Merged {format_count(added_count, 'answer')}.")
    elif last.audit.id in existing_ids:
        app.notify("Nothing new: these answers, or later ones, are merged already.")
