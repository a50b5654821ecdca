"""A real Chromium, which is given a file and may ask for nothing else."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright


def chromium():
    """Skips the test if it is not installed."""
    if found := os.environ.get("CHROMIUM") or shutil.which("chromium"):
        return found
    reason = "chromium is not installed, nor named by CHROMIUM"
    if os.environ.get("INSPECTOR_REQUIRE_CHROMIUM") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


@asynccontextmanager
async def browsing(file, **options):
    """Yields the page. An error, a dialog or a second request fails the test."""
    program, troubles = chromium(), []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        page = await browser.new_page(offline=True, **options)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda what: troubles.append(what))
        page.on("request", lambda sent: sent.url == file.as_uri() or troubles.append(sent.url))
        await page.goto(file.as_uri())
        yield page
        await browser.close()
    assert troubles == []
