"""Routes to audits, and their cached summaries."""

from traceloupe.audits.audit import AUDIT_ANSWERS, AUDITS, Audit
from traceloupe.audits.summary import AuditSummary
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.review.labels import LABELS
from traceloupe.services.audits.parts import is_part
from traceloupe.services.audits.projects import summarize_audit
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route

ROUTE_PART = "audit"


def build_audit_route(audit_id: str, **query: str) -> Route:
    """`query` takes `reviewer`, `question` (an index) and `only` ("skipped"). Empty values are omitted."""
    return Route("monitor", (ROUTE_PART, audit_id), {name: value for name, value in query.items() if value})


def _is_audit_route(route: Route) -> bool:
    return len(route.parts) == 2 and route.parts[0] == ROUTE_PART


def get_open_audit(app: App) -> Audit | None:
    """Return the audit in the URL. In a reviewer's project, Monitor shows nothing but their part."""
    audits = app.project[AUDITS]
    if _is_audit_route(app.route):
        return audits.get(app.route.parts[1])
    return None if app.project[CATEGORIES] else next(filter(is_part, audits.values()), None)


def is_queue_open(app: App) -> bool:
    return _is_audit_route(app.route) or get_open_audit(app) is not None


def require_audit(app: App, audit_id: str) -> Audit:
    if (audit := app.project[AUDITS].get(audit_id)) is None:
        raise InputError("That audit no longer exists. It may have been deleted in another tab.")
    return audit


def get_audit_revision(app: App) -> object:
    project = app.project
    tables = project[AUDITS], project[AUDIT_ANSWERS], project[LABELS], project[CATEGORIES]
    return project.conversations.revision, *(table.revision for table in tables)


def get_summaries(app: App, audit: Audit) -> list[AuditSummary]:
    return app.get_cached(
        f"audit summaries {audit.id}",
        get_audit_revision(app),
        lambda: summarize_audit(app.project, audit, audit.margin),
    )
