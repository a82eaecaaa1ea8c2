"""Whether the words around an `approve` or an `allow` leave it standing.

English is searched for conditions, questions and retractions. Words that seem to be of another language cannot be, so
they are doubted unless they are a courtesy.
"""

import re


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


EMOJI = (
    r"[👍✅✔☑🚀🎉👌💯🙌][\ufe0f\U0001f3fb-\U0001f3ff]?"
    r"|:(?:\+1|thumbsup|shipit|white_check_mark|heavy_check_mark|rocket|tada|ok_hand|100|raised_hands|skin-tone-\d):"
)

_CONDITIONS = (
    r"if|once|when|whenever|after|unless|until|till|provided|providing|assuming|pending|given|upon|contingent|"
    r"subject to|on green|[as][so] (?:soon|long) as"
)
_CONDITION = pattern(rf"\W*+(?:but |only |just ){{0,2}}(?:{_CONDITIONS})\b")
_NOT_NOW = pattern(r"\W*+(?:not|later|tomorrow)\b")
_NO = (
    r"no(?! (?:(?:further|more|other|major|real) )?"
    r"(?:notes|concerns?|issues?|objections?|comments|problems?|complaints|questions|nits|changes (?:needed|required)))"
)
_RETRACTION = pattern(
    r"\A\s*+[?？؟👎]"
    rf"|\A\W*+(?:but|however|except|{_NO}|nope|wait|hold|actually|do not|don['’]?t|never|just kidding|jk)\b"
    rf"|(?:\b(?:not|dont|only|before)|n['’]t) (?:\w+ ){{0,2}}merg|\bmerge (?:it |this )?(?:only|{_CONDITIONS})\b"
)
_HEDGE = pattern(
    rf"[?？؟👎❌🚫⛔🛑]|:-1:|:x:|:thumbsdown:|n['’]t\b|^with (?!thanks|pleasure)|\b(?:{_CONDITIONS}|but|however|except|"
    rf"only|not|{_NO}|nope|never|dont|cannot|wait|hold|later|tomorrow|first|before|yet|maybe|almost|nearly|partly|"
    r"partially|conditional\w*|conditions?|modulo|kidding|jk|reject\w*|denied|would|or)\b"
)

_NAME = r"(?:,? (?:all|team|everyone|folks|(?-i:[A-Z])[^\W\d]++)(?![ \w]))?"
_COURTESY = pattern(
    rf"{EMOJI}|\b(?:"
    rf"(?:(?:many )?thanks|thank you|thx|ty|cheers)(?: a lot| so much| very much)?{_NAME}"
    rf"|(?:hi|hello|hey){_NAME}|(?:(?:best|kind|warm) )?regards"
    r"|danke(?: ?schön)?|vielen dank|merci(?: beaucoup)?|(?:muchas )?gracias|grazie|obrigad[oa]|bedankt|tack|dzięki"
    r"|спасибо|谢谢|ありがとう(?:ございます)?|감사합니다"
    r"|(?:looks?|sounds?|all|works?) (?:really |very )?(?:good|great|fine|right|correct)(?: (?:to|for) me| now)?"
    r"|(?:nice|good|great|excellent|awesome)(?: (?:work|job|one|catch|stuff|fix|cleanup|refactor|refactoring))?"
    r"|(?:well|nicely) done|all set|fine|perfect|super|ok|okay|yes|lgtm|sgtm|approved?|please|pls|now|cc"
    r"|(?:(?:good|ready) to |let['’]?s )?(?:go(?: ahead)?|ship|merge|proceed)(?: it| away)?"
    r"|(?:tested|verified|checked|reviewed|works)(?: it)?(?: locally| manually| (?:on|in) [a-z]++)?"
    r"|(?:ci|tests?|checks?) (?:is |are )?(?:green|pass(?:es|ed)?)"
    r"|no (?:\w+ )?(?:notes|concerns?|issues?|objections?|comments|problems?|complaints|questions|nits)(?: at all)?"
    r")\b"
)
# Three words can be anything, but a longer English clause seldom lacks all of these.
_LONGEST_PHRASE = 3
_ENGLISH = pattern(
    r"the|and|but|this|that|these|those|it|its|you|your|our|my|they|them|there|here|with|from|into|about|than|then|"
    r"have|has|is|are|was|were|be|will|can|could|should|does|did|might|what|which|how|why|any|some|all|every\w*|"
    r"anyone|nothing|much|more|very|really|too|well|again|next|of|for|by|to|as|at|up|out|\w{2,}(?:ing|ed|ly)"
)
# How a short phrase in plain Latin letters says if, when, after, but, not or tomorrow.
_FOREIGN_HEDGE = pattern(
    r"wenn|falls|sobald|sofern|nach(?:dem)?|erst|aber|nicht|nein|kein\w*|morgen|"  # German
    r"als|mits|zodra|indien|wanneer|na|nadat|maar|niet|nee|"  # Dutch
    r"om|hvis|efter|etter|inte|ikke|imorgon|jos|kun|mutta|ei|huomenna|"  # Nordic
    r"si|quand|lorsque|apres|sauf|mais|pas|non|demain|attend\w*|"  # French
    r"cuando|tras|despues|salvo|pero|manana|se|caso|quando|depois|apos|mas|nao|amanha|dopo|appena|ma|domani|"
    r"daca|dupa|dar|nu|"  # Other Romance
    r"jesli|jezeli|gdy|kiedy|po|ale|nie|jutro|pokud|kdyz|az|ak|ako|kad|ali|ne|esli|kogda|"  # Slavic
    r"eger|sonra|ama|ha|amint|nem|agar|jab|baad|lekin|nahi|jika|kalau|setelah|tapi|tidak|neu|khi|sau|kung|kapag|kama"
)
_NOT_WORDS = re.compile(
    r"```(?s:.*?)(?:```|\Z)|`[^`\n]*+`|</?[a-z]++>|https?://\S++|[@#][\w-]++|:[a-z_]++:|\b[Nn]on-"
    r"|^ *+>.*|^On .{1,200} wrote:$|^Attached in Slack: .*"
    r"|^On (?=.{1,50}\d:\d\d).{1,200}\n.{0,100}wrote:$"
    r"|^(?:Sent from|Get Outlook)(?: (?:my|for|on|i?[A-Z]\w++)){1,5}$",
    re.MULTILINE,
)
_SIGN_OFF = pattern(r"(?m)^(?:--|(?:(?:best|kind|warm) )?regards,?|(?:best|thanks|thank you|cheers),) *+$")
_BESIDE_NAMES = re.compile(r"[\W\d]++|[\w./-]{1,99}\.[a-z]++|of|at|and")  # A number, an address or a joint.
_WORD = re.compile(r"[^\W\d_]{2,}+|[^\W\d_a-zA-Z]")
_SENTENCE_END = re.compile(r"[.!;](?:\s|$)|\n")
_CLAUSE_END = re.compile(rf"{_SENTENCE_END.pattern}|[,:()—–]| - ")


def is_conditional(note: str) -> bool:
    return bool(_CONDITION.match(note) or _NOT_NOW.match(note))


def takes_back(note: str) -> bool:
    return is_conditional(note) or bool(_RETRACTION.search(note))


def is_kind(note: str) -> bool:
    return bool(_COURTESY.search(note))


def stands(before: str, rest: str, later: str) -> bool:
    """`before` is the line above the verb, `rest` what follows it on its own line, and `later` the lines below."""
    before, later = _NOT_WORDS.sub("", before).strip(), _NOT_WORDS.sub("", later)
    led_in = _CONDITION.match(before) if before.endswith((".", "!")) else _HEDGE.search(before)
    if led_in or _HEDGE.search(rest) or any(map(takes_back, _CLAUSE_END.split(later))):
        return False
    parts = [
        *_CLAUSE_END.split(_without_courtesies(rest)),
        *_SENTENCE_END.split(_without_courtesies(f"{before}\n{_without_signature(later)}")),
    ]
    return all(map(_is_english, parts))


def _without_signature(text: str) -> str:
    """Below a sign-off, names and titles are in no language. Any other line there is still the writer's word."""
    body, *below = _SIGN_OFF.split(text, maxsplit=1)
    return "\n".join([body, *(line for line in "".join(below).split("\n") if not _only_names(line))])


def _only_names(line: str) -> bool:
    return not line.isupper() and all(word[0].isupper() or _BESIDE_NAMES.fullmatch(word) for word in line.split())


def _without_courtesies(text: str) -> str:
    """Courtesies are borrowed by every language, so they say nothing of the words beside them."""
    return _COURTESY.sub(" ", _NOT_WORDS.sub("", text))


def _is_english(text: str) -> bool:
    words = _WORD.findall(text)
    if not "".join(words).isascii() or any(map(_FOREIGN_HEDGE.fullmatch, words)):
        return False
    return len(words) <= _LONGEST_PHRASE or any(map(_ENGLISH.fullmatch, words))


def is_courtesy(text: str) -> bool:
    """Whether the text says nothing that an approval would have to wait for."""
    return not re.search(r"[^\s.,!]", _COURTESY.sub("", text))
