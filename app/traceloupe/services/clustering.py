"""Asking a model to group codes into categories, and to suggest codes from notes."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from traceloupe.coding import proposals
from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.clustering import ClusterRequest, Grouping, build_cluster_request
from traceloupe.coding.redaction import TaxonomyRedactor
from traceloupe.coding.suggestions import (
    NOTES_PER_REQUEST,
    SuggestionRequest,
    Tagging,
    build_suggestion_request,
    list_ids_needing_codes,
    store_suggestions,
)
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.llm.failures import CallError
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS
from traceloupe.services.runtime import Runtime
from traceloupe.services.taxonomy import list_judged_category_ids

PauseCallback = Callable[[], Awaitable[object]]
"""Awaited between conversations, so that a page stays responsive."""


@dataclass(frozen=True)
class ClusteringResult:
    created_count: int
    """Categories created. Only a project without categories gets any; otherwise changes are proposed."""
    proposed_count: int


@dataclass(frozen=True)
class SuggestionPlan:
    batches: list[list[str]]
    """The conversation ids of each request."""
    first_request: SuggestionRequest
    """Later requests are built during the run, so that each can reuse the codes of the earlier ones."""
    representative_only: bool

    @property
    def note_count(self) -> int:
        return sum(map(len, self.batches))


@dataclass(frozen=True)
class SuggestionResult:
    tagged_count: int
    error_message: str = ""
    """The message of the last failed request, if any."""


async def plan_clustering(
    project: Project, *, representative_only: bool = False, pause: PauseCallback | None = None
) -> ClusterRequest:
    """Build the redacted request. Nothing is sent or written."""
    return await build_cluster_request(_build_taxonomy_redactor(project, representative_only, pause))


async def execute_clustering(runtime: Runtime, project: Project, plan: ClusterRequest) -> ClusteringResult:
    async with runtime.open_client(rules=project.redaction) as client:
        return apply_clustering(project, plan, (await client.ask(plan.call)).value)


def apply_clustering(project: Project, plan: ClusterRequest, answer: Grouping) -> ClusteringResult:
    """Store an answer from the API or pasted from a chat. A category with a judge is never proposed for deletion."""
    category_count = len(project[CATEGORIES])
    proposal = proposals.store_clustering(
        project, plan.parse_answer(answer), protected_ids=list_judged_category_ids(project)
    )
    return ClusteringResult(len(project[CATEGORIES]) - category_count, len(proposal.changes))


async def plan_suggestions(
    project: Project,
    *,
    batch_size: int = NOTES_PER_REQUEST,
    representative_only: bool = False,
    pause: PauseCallback | None = None,
) -> SuggestionPlan:
    """Raises InputError if no failure has a note without a code. Nothing is sent or written."""
    taxonomy_redactor = _build_taxonomy_redactor(project, representative_only, pause)
    ids = list_ids_needing_codes(taxonomy_redactor.analysis)
    batches = [ids[start : start + batch_size] for start in range(0, len(ids), batch_size)]
    return SuggestionPlan(
        batches, await build_suggestion_request(taxonomy_redactor, ids[:batch_size]), representative_only
    )


async def execute_suggestions(runtime: Runtime, project: Project, plan: SuggestionPlan) -> SuggestionResult:
    """Store each batch's suggestions as they arrive. A failed request does not stop the later ones."""
    tagged_count, error_message, request = 0, "", plan.first_request
    async with runtime.open_client(rules=project.redaction) as client:
        for index, batch in enumerate(plan.batches):
            if index:
                request = await build_suggestion_request(
                    _build_taxonomy_redactor(project, plan.representative_only), batch
                )
            try:
                tagged_count += apply_suggestions(project, request, (await client.ask(request.call)).value)
            except CallError as error:
                error_message = str(error)
    return SuggestionResult(tagged_count, error_message)


def apply_suggestions(project: Project, request: SuggestionRequest, answer: Tagging) -> int:
    """Store an answer from the API or pasted from a chat. Returns the number of notes that got a suggestion."""
    suggestions = request.parse_answer(answer)
    store_suggestions(project, suggestions)
    return len(suggestions)


def _build_taxonomy_redactor(
    project: Project, representative_only: bool, pause: PauseCallback | None = None
) -> TaxonomyRedactor:
    store, categories = project.conversations, project[CATEGORIES].values()
    analysis = FailureAnalysis(project[LABELS], store.rows, categories, representative_only=representative_only)
    return TaxonomyRedactor(store, analysis, project.redaction, pause or (lambda: asyncio.sleep(0)))
