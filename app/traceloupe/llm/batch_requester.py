"""Collects concurrent requests into provider batches, and reattaches to batches that an earlier process submitted."""

import asyncio
import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any, Protocol

from traceloupe.formatting import format_count
from traceloupe.llm.failures import CallError, FatalError
from traceloupe.llm.providers.base import MALFORMED_REPLY_ERRORS, ApiRequest
from traceloupe.llm.providers.batches import ItemResult, Submission, build_unanswered_error, create_batch_api
from traceloupe.llm.providers.errors import is_temporary, parse_api_error
from traceloupe.llm.requester import RetryingRequester, RetryPolicy
from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.transport import HttpResponse, TransportError, get_origin

IDLE_SECONDS = 0.5
"""The queued requests are submitted once no new one has arrived for this long."""
_MAX_POLL_SECONDS = 60
_MAX_ATTEMPTS = 8
_MAX_RESULT_BYTES = 2**30
_RESULT_RETENTION_SECONDS = 29 * 24 * 3600
_JOURNAL_PREFIX = "batches-v1"


class Journal(Protocol):
    def get(self, key: str, /) -> str | None: ...

    def __setitem__(self, key: str, value: str, /) -> None: ...


class _NotFoundError(FatalError):
    """The server has no batch API, or no longer has the batch."""


@dataclass(frozen=True)
class _Item:
    key: str
    url: str
    model: str
    content: bytes


class BatchRequester:
    """`journal` maps each unanswered request to its submission, and each submission to its batch.

    Without a `journal`, a later process cannot resume the run.
    """

    def __init__(
        self,
        settings: ProviderSettings,
        requester: RetryingRequester,
        retry_policy: RetryPolicy,
        journal: Journal | None,
        on_change: Callable[[], None],
    ) -> None:
        self._api = create_batch_api(settings, self._send)
        self._origin = get_origin(settings.address)
        self._requester = requester
        self._retry_policy = retry_policy
        self._journal: Journal = {} if journal is None else journal
        self._is_resumable = journal is not None
        self._on_change = on_change
        self._queue: list[_Item] = []
        self._futures: dict[str, asyncio.Future[ItemResult]] = {}
        self._delivered_keys: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._running_count = 0

    @property
    def status(self) -> str | None:
        if not self._running_count:
            return None
        advice = "safe to interrupt" if self._is_resumable else "with --no-cache, interrupting loses them"
        return f"waiting for {format_count(len(self._futures), 'batched request')} (up to 24 hours; {advice})"

    def is_submitted(self, key: str) -> bool:
        return bool(self._get_token(key))

    async def post(self, key: str, model: str, build_request: Callable[[], ApiRequest]) -> Any:
        """Like `RetryingRequester.post`, through a batch. `key` identifies the request across processes."""
        while True:
            request = build_request()
            result = await asyncio.shield(self._enqueue(key, model, request))
            if isinstance(result, CallError):
                raise result
            reply = result.json()
            if not (api_error := self._requester.inspect_response(request, result, reply)):
                return reply
            if build_request() == request:
                error = self._requester.classify_error(api_error, model)
                # The other items are paid for, so one item's error must not stop the run before they are cached.
                raise error if isinstance(error, CallError) else CallError("rejected", error.message)

    def _enqueue(self, key: str, model: str, request: ApiRequest) -> asyncio.Future[ItemResult]:
        if key not in self._futures:
            self._requester.validate_configuration()
            self._futures[key] = asyncio.get_running_loop().create_future()
            if not self._queue:
                self._start_task(self._flush_when_idle())
            self._queue.append(_Item(key, request.url, model, self._api.encode_item(key, request)))
        return self._futures[key]

    def _start_task(self, coroutine: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            if isinstance(error, MALFORMED_REPLY_ERRORS):
                error = FatalError("address", f"{self._origin} did not answer as a batch API does. Omit --batch.")
            for future in self._futures.values():
                future.set_exception(error)
                future.exception()  # Marks it as retrieved, since the run stops at the first.
            self._futures.clear()
            # A batch that is collected now has no caller to cache its answers, so leave it in the journal.
            self._queue.clear()
            self.close()

    def close(self) -> None:
        """Stop polling. The batches go on at the provider, and the journal lets the next run collect them."""
        for task in self._tasks:
            task.cancel()

    async def _flush_when_idle(self) -> None:
        queued_count = 0
        while queued_count != len(self._queue):
            queued_count = len(self._queue)
            await asyncio.sleep(IDLE_SECONDS)
        items_by_token: defaultdict[str, list[_Item]] = defaultdict(list)
        for item in self._queue:
            items_by_token[self._get_token(item.key)].append(item)
        self._queue = []
        unsubmitted = items_by_token.pop("", [])
        for token, items in items_by_token.items():
            if batch_id := await self._recover_batch_id(token):
                self._start_task(self._collect_results(batch_id, items))
            else:
                unsubmitted += items
        for items in self._split_at_limits(unsubmitted):
            self._start_task(self._collect_results(await self._submit(items), items))

    def _split_at_limits(self, items: Sequence[_Item]) -> Iterator[list[_Item]]:
        """Yield batches within the API's limits. OpenAI takes only one model and endpoint in each."""
        groups: defaultdict[tuple[str, str], list[_Item]] = defaultdict(list)
        for item in items:
            groups[item.url, item.model].append(item)
        for group in groups.values():
            batch: list[_Item] = []
            size = 0
            for item in group:
                item_size = len(item.content) + 1
                if batch and (len(batch) == self._api.max_request_count or size + item_size > self._api.max_bytes):
                    yield batch
                    batch, size = [], 0
                batch.append(item)
                size += item_size
            yield batch

    async def _submit(self, items: Sequence[_Item]) -> str:
        submission = Submission(secrets.token_hex(12), len(items), self._retry_policy.now())
        self._save_submission(submission)
        for item in items:
            self._journal[f"{_JOURNAL_PREFIX}/request/{item.key}"] = submission.token
        self._delivered_keys.difference_update(item.key for item in items)
        batch_id = await self._api.create_batch(submission, items[0].url, [item.content for item in items])
        self._save_submission(replace(submission, batch_id=batch_id))
        return batch_id

    async def _recover_batch_id(self, token: str) -> str:
        """Return the id of the batch that the submission `token` created, or "" if it created none."""
        submission = self._load_submission(token)
        if not submission.batch_id:
            candidates = await self._api.find_batches(submission)
            unclaimed = (name for name in candidates if not self._journal.get(f"{_JOURNAL_PREFIX}/batch/{name}"))
            submission = replace(submission, batch_id=next(unclaimed, ""))
            self._save_submission(submission)
        return submission.batch_id

    def _load_submission(self, token: str) -> Submission:
        return Submission(**json.loads(self._journal.get(f"{_JOURNAL_PREFIX}/submission/{token}") or "{}"))

    def _save_submission(self, submission: Submission) -> None:
        self._journal[f"{_JOURNAL_PREFIX}/submission/{submission.token}"] = json.dumps(asdict(submission))
        if submission.batch_id:
            self._journal[f"{_JOURNAL_PREFIX}/batch/{submission.batch_id}"] = submission.token

    def _get_token(self, key: str) -> str:
        return "" if key in self._delivered_keys else self._journal.get(f"{_JOURNAL_PREFIX}/request/{key}") or ""

    async def _collect_results(self, batch_id: str, items: Sequence[_Item]) -> None:
        results = await self._wait_for_results(batch_id)
        missing = results if isinstance(results, CallError) else build_unanswered_error("it has no result")
        for item in items:
            self._delivered_keys.add(item.key)
            if future := self._futures.pop(item.key, None):
                future.set_result(missing if isinstance(results, CallError) else results.get(item.key, missing))
        # Yield to `shield` and then to the callers, so that answers are cached before the journal forgets them.
        for _ in range(2):
            await asyncio.sleep(0)
        for item in items:
            self._journal[f"{_JOURNAL_PREFIX}/request/{item.key}"] = ""

    async def _wait_for_results(self, batch_id: str) -> Mapping[str, ItemResult] | CallError:
        self._running_count += 1
        interval = 0.5
        try:
            while (results := await self._api.fetch_results(batch_id)) is None:
                self._on_change()
                await self._retry_policy.sleep(interval)
                interval = min(1.5 * interval, _MAX_POLL_SECONDS)
            return results
        except _NotFoundError:
            token = self._journal.get(f"{_JOURNAL_PREFIX}/batch/{batch_id}") or ""
            if self._retry_policy.now() - self._load_submission(token).submitted_at < _RESULT_RETENTION_SECONDS:
                raise FatalError(
                    "key",
                    f"{self._origin} does not show the batch that holds these requests. Use the API key that submitted "
                    "it. To pay for them again instead, omit --batch or name another --cache-file.",
                ) from None
            return build_unanswered_error("the provider no longer has the batch")
        finally:
            self._running_count -= 1

    async def _send(self, url: str, body: bytes | None = None, content_type: str = "") -> HttpResponse:
        """Retry a GET after any temporary failure, but a POST only after a rate limit: it may have been accepted."""
        advice = (
            "Run the same command again to continue: nothing is submitted twice."
            if self._is_resumable
            else "With --no-cache, running it again submits and pays for every request again."
        )
        for attempt in count(1):
            can_retry = attempt < _MAX_ATTEMPTS
            try:
                response = await self._requester.send_once(url, body, content_type, _MAX_RESULT_BYTES)
            except TransportError as error:
                if body is not None or not can_retry:
                    raise FatalError("unreachable", f"{error} {advice}") from error
            else:
                if response.ok:
                    return response
                if response.status in (404, 405, 501):
                    raise _NotFoundError("address", f"{self._origin} has no batch API at this base URL. Omit --batch.")
                api_error = parse_api_error(response, response.json(), self._requester.sanitize_message)
                assert api_error
                is_safe = body is None or api_error.status in (429, 529)
                if not (can_retry and is_safe and is_temporary(api_error, response)):
                    failure = self._requester.classify_error(api_error, "")
                    raise failure if isinstance(failure, FatalError) else FatalError("repeated", f"{failure} {advice}")
            await self._retry_policy.sleep(self._retry_policy.compute_delay(attempt))
        raise AssertionError("unreachable")
