"""A large change in a real browser, from opening the item's page."""

import shutil
import statistics
import time

from benchmarks.figures import Figure, at_most
from benchmarks.rig import Ours
from tests.scratch import until
from tests.web import changes

FILES, VISITS = 500, 5
# Every file is listed, the first one's lines are drawn, and a key has moved to it.
_USABLE = """async (count) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelectorAll(".file-list a").length < count || !document.querySelector(".diff .added")) {
        await frame();
    }
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "j", bubbles: true}));
    await frame();
    await frame();
    if (!document.activeElement.closest("diff-view .file")) throw new Error("The key moved nowhere.");
    return performance.now();
}"""


async def review(bench):
    from playwright.async_api import async_playwright

    from tests.web.browser import FLAGS

    async with Ours() as side, async_playwright() as playwright:
        ref = await _at_gate(side)
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS.split(), env=side.environ
        )
        page, usable, last = await browser.new_page(), [], []
        address = (await side.cli("ui", "--print", ref)).strip()
        for _ in range(1 + VISITS):
            await page.goto(address, wait_until="commit")
            usable.append(await page.evaluate(_USABLE, FILES))
            began = time.monotonic()
            await page.evaluate("[...document.querySelectorAll('.file-list a')].at(-1).click()")
            await page.locator(".part > .file:last-child .added").first.wait_for()
            last.append((time.monotonic() - began) * 1000)
            address = page.url
            await page.goto("about:blank")
        await browser.close()
        whole = await side.time("diff", ref, runs=3)
    return [
        at_most(1000, f"A change of {FILES} files is usable in Chromium", "ms", statistics.median(usable[1:])),
        Figure("The same on the daemon's first visit, with signing in", "ms", usable[0]),
        Figure("From choosing the last file until its lines show", "ms", statistics.median(last)),
        Figure("`the-loop diff` prints all of it", "ms", whole.ms),
    ]


async def _at_gate(side):
    def modules(version):
        return {f"src/part_{n // 25:02}/module_{n:03}.py": changes.module(n, version) for n in range(FILES)}

    side.repo.push("main", modules(1))
    await side.start()
    [issue] = await side.agents(1)
    side.repo.push("large", modules(2))
    await side.command(issue, f"the-loop link-pr {side.repo.open_pull('large').url}")
    with side.reader() as reader:
        await until(lambda: reader.item(issue.ref).pulls)
        await side.cli("graph", "force", issue.ref, "review", "--reason", "To be measured.")
        await until(lambda: reader.item(issue.ref).gate)
    return issue.ref
