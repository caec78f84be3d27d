"""Small projects for the tests of coding and of its screen."""

import asyncio

from tests.support.host import open_project
from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.conversation import Conversation, Step

PASS = Label(verdict="pass")


def make_failure(*codes, **fields):
    return Label(verdict="fail", codes=codes, **fields)


def make_category(key, *codes):
    return Category(id=key, name=key, codes=codes)


def make_conversation(key, steps=None, **fields):
    return Conversation(
        key, "test", [Step("user", "Hi"), Step("assistant", "Hello")] if steps is None else steps, **fields
    )


async def seed_project(project, labels, categories=(), conversations=()):
    provided = {conversation.id: conversation for conversation in conversations}
    await project.conversations.add(provided.get(key) or make_conversation(key) for key in labels)
    project[LABELS].write(labels)
    project[CATEGORIES].write({category.id: category for category in categories})
    return project


def build_project(labels, categories=(), conversations=()):
    async def build():
        return await seed_project(await open_project(), labels, categories, conversations)

    return asyncio.run(build())


def build_analysis(project, **options):
    return FailureAnalysis(project[LABELS], project.conversations.rows, project[CATEGORIES].values(), **options)
