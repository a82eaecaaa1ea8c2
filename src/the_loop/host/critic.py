"""A second agent that examines a copy of the work once, and reports what it finds."""

import asyncio
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from the_loop import programs
from the_loop.core.model.effects import RunCritic
from the_loop.core.model.events import CriticReported
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Finding
from the_loop.host.delivery import defuse
from the_loop.host.invocation import Invoker, harness_named
from the_loop.host.leftovers import COMMAND_MARK
from the_loop.host.workspace.critics_copy import Copy

SECONDS = 1800
_OUTPUT_BYTES = 16 << 20
_REPORT_CHARACTERS = 200_000
# An object that begins a line or a report, unless it is inside another.
_OPENING = re.compile(r'(?:":|\[|\},)\s*\{|((?<![^\n])\{|\{(?=\s*"findings"))')
_FORMAT = """\
End your answer with one JSON object of this form. If you found nothing, its list is empty.
{"findings": [{"blocking": <true or false>, "title": "<one line>", "detail": "<why>", "where": "<path:line>"}]}"""


class _Report(msgspec.Struct):
    findings: tuple[Finding, ...]


async def review(effect: RunCritic, copy: Copy, invoker: Invoker) -> CriticReported:
    site, harness = copy.first.site, harness_named(effect.harness)
    prompt = "\n\n".join([effect.prompt, copy.description, _FORMAT])
    attachments = tuple(filter(Path.exists, [invoker.layout.files(effect.site.item)]))
    invoker = invoker._replace(layout=copy.first.layout, sandbox=copy.first.sandbox)
    # The agent under review wrote its harness home and the checkout, so the critic takes settings from neither.
    home = invoker.layout.home(site.item, critic=True)
    home.mkdir(mode=0o700, exist_ok=True)
    context = replace(invoker.context(site, harness, effect.model, critic=True), home=home, untrusted=True)
    context = replace(context, readable=attachments)
    try:
        argv, env, cwd = await asyncio.to_thread(
            invoker.invocation, site, harness, context, lambda: harness.review(context), critic=True
        )
        if loan := invoker.loan(harness, home, effect.model, critic=True):
            await asyncio.to_thread(invoker.loans.keep, loan, os.getpid())
        text = (defuse(harness, prompt) if harness.hooks else prompt).encode()
        env |= {COMMAND_MARK: str(copy.first.item_dir)}  # What it leaves running ends with the copy.
        start = partial(programs.run, argv, env=env, cwd=Path(cwd), stdin=text, timeout=SECONDS, limit=_OUTPUT_BYTES)
        done, ceiling = await invoker.sandbox.ceilings.run(invoker.layout.item_dir(site.item), start)
    finally:
        invoker.loans.end(home)
    advice = "Check `agent.critic` with `the-loop doctor`, then try again."
    if ceiling:
        raise Refused(f"The critic ({harness.name}) was stopped at a ceiling: {ceiling}.")
    if done.timed_out:
        raise Refused(f"The critic ({harness.name}) did not finish in {SECONDS // 60} minutes. {advice}")
    if done.code:
        raise Refused(f"The critic ({harness.name}) exited with {done.code}: {(done.err or done.out)[-500:]}\n{advice}")
    try:
        words, usage = harness.verdict(done.out)
        return CriticReported(effect.node, findings(words), usage)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        raise Refused(f"The critic ({harness.name}) gave no readable report: {done.out[-500:]}\n{advice}") from error


def findings(words: str) -> tuple[Finding, ...]:
    """From the report that ends the answer. An earlier one may be a quotation, so it never stands in for a bad one."""
    words = words[-_REPORT_CHARACTERS:]
    if ending := re.search(r"\}\s*(?:```)?\s*\Z", words):
        end = ending.start() + 1
        for start in [match.start(1) for match in _OPENING.finditer(words) if match[1]][-200:]:
            try:
                return msgspec.json.decode(words[start:end], type=_Report).findings
            except msgspec.DecodeError:
                continue
    raise ValueError("The answer does not end with a report.")
