import asyncio
import itertools
from contextlib import aclosing

import pytest

from traceloupe.llm.batch import Progress, run_batch
from traceloupe.llm.limiter import AdaptiveConcurrencyLimiter


async def yield_to_loop(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def get_after_delay(number):
    await yield_to_loop(number * 7 % 23)
    return number


def collect_results(items, work=get_after_delay, output=None, **options):
    results = [] if output is None else output

    async def run():
        async for result in run_batch(items, work, **{"concurrency": 4, **options}):
            results.append(result)
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(run())
    return results


def test_results_are_in_completion_order_unless_ordered():
    arrived = collect_results(range(100))
    assert arrived != sorted(arrived) == collect_results(range(100), ordered=True) == list(range(100))
    assert collect_results([]) == []


def test_slow_async_source_does_not_delay_results():
    results = []

    async def generate_items():
        for number in range(3):
            yield number
            while len(results) <= number:
                await asyncio.sleep(0)

    assert collect_results(generate_items(), output=results) == [0, 1, 2]


def test_read_ahead_past_slow_item_is_bounded():
    source = itertools.count()

    async def process_item(number):
        await yield_to_loop(2000 if number == 0 else 0)
        return number

    async def run():
        async with aclosing(run_batch(source, process_item, concurrency=4, ordered=True)) as results:
            return await anext(results)

    assert asyncio.run(run()) == 0 and 4 < next(source) < 100


def test_exception_cancels_remaining_items():
    started = []

    async def process_item(number):
        started.append(number)
        if number == 2:
            raise LookupError
        await asyncio.Event().wait()

    with pytest.raises(LookupError):
        collect_results(range(100), process_item)
    assert started == [0, 1, 2, 3]


def test_started_items_are_yielded_when_source_raises():
    def generate_items():
        yield from range(6)
        raise OSError

    results = []
    with pytest.raises(OSError):
        collect_results(generate_items(), output=results, ordered=True)
    assert results == list(range(6))


def test_cancelling_the_consumer_cancels_the_work():
    async def run():
        consumer = asyncio.ensure_future(anext(run_batch(range(9), lambda _: asyncio.Event().wait(), concurrency=3)))
        await yield_to_loop(5)
        consumer.cancel()
        await asyncio.wait([consumer])
        return len(asyncio.all_tasks())

    assert asyncio.run(run()) == 1


def test_progress_counts_errors_and_time_left():
    updates, now = [], [0]

    async def process_item(number):
        now[0] += 30
        return number

    collect_results(
        range(10),
        process_item,
        concurrency=1,
        is_error=lambda n: n < 2,
        on_progress=updates.append,
        clock=lambda: now[0],
    )
    assert updates[3] == Progress(done=4, errors=2, total=10, elapsed=120, seconds_left=180)
    assert (str(updates[3]), str(updates[-1])) == ("4 of 10 · 2 errors · about 3 min left", "10 of 10 · 2 errors")


def test_limiter_halves_once_per_generation_and_recovers():
    limiter = AdaptiveConcurrencyLimiter(8, lambda _: yield_to_loop(1))

    async def simulate_rate_limit():
        async with limiter.acquire_slot() as generation:
            await yield_to_loop(1)
        await limiter.pause_calls(generation, 1)

    async def run():
        await asyncio.gather(*(simulate_rate_limit() for _ in range(8)))

    asyncio.run(run())
    assert limiter.limit == 4
    for _ in range(30):
        limiter.increase_limit()
    assert limiter.limit == 8


def test_limiter_grants_no_slot_during_pause():
    limiter = AdaptiveConcurrencyLimiter(1, lambda _: yield_to_loop(10))

    async def simulate_rate_limit():
        async with limiter.acquire_slot() as generation:
            await yield_to_loop(1)
        await limiter.pause_calls(generation, 1)

    async def acquire_next_slot():
        async with limiter.acquire_slot():
            return limiter.is_paused

    async def run():
        return await asyncio.gather(simulate_rate_limit(), acquire_next_slot())

    assert asyncio.run(run()) == [None, False]
