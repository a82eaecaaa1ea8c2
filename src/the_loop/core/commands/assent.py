"""The closed list of what may stand beside an approval. Any other word, mark or emoji might take it back."""

import re

from the_loop.core.commands import signatures


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def _whole_words(source: str) -> str:
    return rf"(?<![^\W_])(?a:{source})(?![^\W_])"


EMOJI = (
    r"[👍✅✔☑🚀🎉👌💯🙌][\ufe0f\U0001f3fb-\U0001f3ff]?"
    r"|:(?:\+1|thumbsup|shipit|white_check_mark|heavy_check_mark|rocket|tada|ok_hand|100|raised_hands|skin-tone-\d):"
)
_FRIENDLY = (
    r"[🙏👏🙂😊😀😄❤][\ufe0f\U0001f3fb-\U0001f3ff]?|:(?:pray|clap|smile|slightly_smiling_face|blush|heart):|:-?\)"
)
_APPROVAL = r"approved?|lgtm"
_THANKS = r"(?:(?:many )?thanks|thank you|thx|ty|cheers)(?: a lot| (?:so|very) much| again)?(?: all| team| everyone)?"
_PRAISE = (
    r"(?:looks?|sounds|all) (?:good|great|fine)(?: to me)?|(?:nice|good|great|excellent|awesome) (?:work|job|one)"
    r"|well done|good to (?:go|merge)|ship it|merge it|go ahead|nice|great|perfect|excellent|awesome|sgtm|ok|okay|\+1"
)
_GREETING = r"(?:hi|hello|hey)(?: all| team| everyone)?|(?:(?:best|kind|warm) )?regards|best(?=,)"

_COURTESY = pattern(
    rf"{EMOJI}|{_FRIENDLY}|" + _whole_words(f"(?:@?the-loop )?(?:{_APPROVAL})|{_THANKS}|{_PRAISE}|{_GREETING}")
)
_PUNCTUATION = re.compile(r"(?:[\s,;:!*_—–-]|\.(?!\.)|`(?!``))*+")
_OWN_OPINION = pattern(_whole_words(f"{_APPROVAL}|{_THANKS}|looks good"))
APPROVAL_WORD = pattern(rf"(?<!!){_whole_words(_APPROVAL)}")


def is_courtesy(text: str) -> bool:
    """Whether visible text says nothing that an approval would have to wait for."""
    own = signatures.own_words(text)
    if any(map(signatures.is_quoted, text.split("\n"))) and not _OWN_OPINION.search(own):
        return False  # Alone or with a "+1", a quote says what it quotes.
    return bool(_PUNCTUATION.fullmatch(_COURTESY.sub(" ", own)))
