"""A driver for the Judges and Monitor screens under CPython."""

import asyncio
import json
from contextlib import asynccontextmanager

from tests.support.host import MemoryHost, open_shell
from tests.support.judging import RUDE, add_labelled
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.native.http import HttpTransport
from traceloupe.ui.screens.settings.provider import save_provider_settings


class JudgeScreenDriver:
    def __init__(self, shell):
        self.shell, self.app, self.project = shell, shell.app, shell.app.project

    async def show(self, *parts):
        if parts:
            self.app.navigate("judges", RUDE.id, *parts)
        for _ in range(3):
            self.shell.render()
            await self.app.wait_until_idle()
        return self.app.host.html

    async def run_action(self, name, *args, value=None, dialogs=(), package="judges"):
        """Run the action `name`, submit each form in `dialogs`, and return the resulting HTML."""
        self.shell.dispatch(json.dumps([f"screens.{package}.{name}", *args]), *([] if value is None else [value]))
        for form in dialogs:
            async with asyncio.timeout(10):
                while not self.app.dialog:
                    await asyncio.sleep(0.002)
            self.shell.dispatch('["components.dialogs:submit_prompt"]', form)
        await self.app.wait_until_idle()
        return await self.show()

    async def set_code_check(self, text):
        await self.run_action("editor:set_kind", RUDE.id, "check")
        await self.run_action("check_form:set_text", RUDE.id, "value", value=text)


@asynccontextmanager
async def open_judge_screen(provider=None):
    async with HttpTransport() as transport:
        screen = JudgeScreenDriver(await open_shell(MemoryHost(transport=transport), "#/judges"))
        screen.project[CATEGORIES].put(RUDE.id, RUDE)
        await add_labelled(screen.project, 14, 26)
        if provider:
            save_provider_settings(screen.app, provider.build_settings())
        await screen.show("agreement")
        yield screen
