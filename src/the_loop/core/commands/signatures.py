"""What a message holds beside its writer's words: quoted lines, and what a mail client or a connector adds.

Each form is listed, so that a remark which only looks like a signature stays a remark. Names are the one open slot.
"""

import re

_QUOTE = re.compile(r" {0,3}>(?:[ >]|$)(?! *\[!)")  # Neither ">90% first" nor GitHub's "> [!WARNING]" quotes anyone.
_DEVICE = r"iPhone|iPad|Android|BlackBerry|Pixel|(?:Samsung )?Galaxy|Samsung|Mac|mobile|phone"
_MAILER = r"(?:Yahoo |Proton ?|G)?[Mm]ail|Outlook"
_FOOTER = re.compile(
    rf"[-–—*_ ]{{0,4}}(?:Sent from my (?:{_DEVICE})(?: \w?\d\d?)?(?: (?:smart)?phone| device)?"
    rf"|(?:Sent (?:from|with)|Get) (?:{_MAILER})(?: [Mm]obile)?(?: (?:for|on) (?:iOS|Windows(?: 1\d)?|{_DEVICE}))?"
    r"(?: ?<https://aka\.ms/\w{1,9}>)?)[*_.]{0,3}",
    re.IGNORECASE,
)
_CONNECTOR = re.compile(
    r"(?<!\S)[*_(]{0,3}Sent (?:using|via)[*_:]{0,3} (?:<@\w{1,20}(?:\|[^<>]{1,40})?>|@[\w.-]{1,40}|(?=[A-Z]))"
    r"(?P<app>[\w ]{0,40}?)[*_.)]{0,3}$"
)
_DATE = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\b|at\b|[AaPp]\.?[Mm]\b"
    r"|[\d\s,.:/+-])"
)
_ATTRIBUTION = re.compile(
    rf"^On (?=.{{0,40}}\d:\d\d){_DATE}{{8,60}}(?P<sender>(?:[\w.\[\]-]{{1,40}},? ){{0,3}}?[\w.\[\]-]{{1,40}})"
    r"(?:\s<?\s?[\w.*+-]{1,64}@[\w.*-]{1,64}>?)?,?\swrote:\n{1,3}(?=>)",
    re.MULTILINE,
)
_SIGN_OFF = re.compile(r"--|(?:(?:best|kind|warm) )?regards,?|(?:best|(?:many )?thanks|thank you|cheers),", re.I)
_CONTACT = re.compile(r"<?[\w.+-]+@[\w.-]+>?|(?:https?://|www\.)[\w.-]+/?|(?:(?:Tel|Phone|Mobile): )?\+?[\d ().-]{7,}")
_ROLE = re.compile(
    r"(?:(?:senior|staff|principal|lead|head|of|vp|chief|director|manager|engineer(?:ing)?|developer|architect|founder"
    r"|software|product|platform|security|backend|frontend|data|team|tech|qa|sre|cto|ceo)(?: |$))++",
    re.IGNORECASE,
)
_COMPANY = re.compile(r"(.+) (?:Inc|Corp|Corporation|Ltd|LLC|GmbH|Labs)\.?")
# Capitals make a name of "Not Yet" too.
_NOBODYS_NAME = re.compile(
    r"\b(?:wait\w*|stop|hold|pause|cancel|no|not|nope|don['’]?t|never|merg\w+|if|once|when|after|before|until|unless"
    r"|but|only|later|first|tomorrow|pending|please|wrong|oops|revert|reject\w*|block\w*|fix|needs?)\b",
    re.IGNORECASE,
)
_LONGEST_LINE = 120
_MOST_LINES = 6


def is_quoted(line: str) -> bool:
    return bool(_QUOTE.match(line))


def own_words(text: str) -> str:
    text = _ATTRIBUTION.sub(lambda found: found[0] if _NOBODYS_NAME.search(found["sender"]) else "", text)
    spaced = (" ".join(line.split()) for line in text.split("\n") if not is_quoted(line))
    lines = [kept for line in spaced if (kept := _without_footer(line))]
    for index in range(max(0, len(lines) - _MOST_LINES - 1), len(lines) - 1):
        if _SIGN_OFF.fullmatch(lines[index]) and _is_name(lines[index + 1]) and _is_card(lines[index + 2 :]):
            return "\n".join(lines[: index + 1])
    return "\n".join(lines)


def _without_footer(line: str) -> str:
    if _FOOTER.fullmatch(line):
        return ""
    found = _CONNECTOR.search(line, max(0, len(line) - _LONGEST_LINE))
    if found and not _NOBODYS_NAME.search(found[0]) and (not found["app"] or _is_name(found["app"])):
        return line[: found.start()].rstrip()
    return line


def _is_name(text: str) -> bool:
    words = text.split()
    capitalised = all(word[0].isupper() and re.sub(r"['’-]|(?<=^.)\.$", "", word).isalpha() for word in words)
    shouted = text.isupper() and len(text) > 2
    return 0 < len(words) <= 3 and capitalised and not shouted and not _NOBODYS_NAME.search(text)


def _is_card(lines: list[str]) -> bool:
    """Addresses, numbers, a job and a company. Only beside a job can a mere name be a company's."""
    if any(len(line) > _LONGEST_LINE for line in lines):
        return False
    parts = [part for line in lines for part in re.split(r" ?[,|·•] ?| at ", line) if not _CONTACT.fullmatch(part)]
    firms = [part for part in parts if not _ROLE.fullmatch(part)]
    if len(firms) != 1:
        return not firms
    named = _COMPANY.fullmatch(firms[0])
    return _is_name(named[1]) if named else len(parts) > 1 and _is_name(firms[0])
