"""Links and navigation to the review queue from other screens."""

from collections.abc import Iterable

from traceloupe.review.labels import SamplingMethod
from traceloupe.services.labels import save_selection
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route


def build_queue_href(conversation_id: str = "", step: int | None = None, **query: str) -> str:
    """Return a queue URL. `query` takes `status`, `q`, `code`, `category` (an id) and any field of
    `project/summaries.py`.
    """
    parts = (conversation_id, str(step)) if step is not None else (conversation_id,) if conversation_id else ()
    return Route("review", parts, query).fragment


def open_queue(app: App, name: str, conversation_ids: Iterable[str], picked_by: SamplingMethod = "filter") -> None:
    """Review exactly these conversations, in this order."""
    key = save_selection(app.project, name, conversation_ids, picked_by)
    app.close_dialog()
    app.navigate("review", list=key)
