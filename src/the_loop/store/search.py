"""Finding items by their words. Case, accents and the order of the words change nothing."""

import sqlite3
import unicodedata
from collections.abc import Collection

from the_loop.store.reader import Card, Reader

MOST_WORDS = 20

# A damaged record still has its row on the board.
_BODY = "iif(json_valid(CAST(body AS TEXT)), CAST(body AS TEXT), '{}')"
_FIELDS = ", ".join(f"json_extract(value, '$.pull.{name}')" for name in ("ref", "url", "title", "branch"))
_PULLS = f"""SELECT group_concat(printf('%s %s %s %s', {_FIELDS}), ' ')
             FROM items, json_each({_BODY}, '$.run.pulls') WHERE items.ref = board.ref"""
_WORDS = f"""SELECT ref, printf('%s %s %s %s %s %s %s', ref, title, url, outcome, replace(outcome, '-', ' '),
                iif(outcome = '', '', reason), ({_PULLS})) FROM board"""
_WHOLE_NUMBER = "words || ' ' GLOB '*[^0-9]' || ? || '[^0-9]*'"


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf", "Cs"))


def index(db: sqlite3.Connection, ref: str = "") -> None:
    """Store the words of one item, or of all."""
    rows = db.execute(f"{_WORDS} WHERE ref = ?", (ref,)) if ref else db.execute(_WORDS)
    db.executemany("REPLACE INTO search VALUES (?, ?)", [(name, folded(words)) for name, words in rows])


def find(reader: Reader, text: str, named: Collection[str], limit: int, offset: int) -> tuple[list[Card], int]:
    """A page of the `named` items and those that hold every word, and their number. Open ones precede the newest."""
    words = list(dict.fromkeys(word.strip("\"'`“”,;") or word for word in folded(text).split()))[:MOST_WORDS]
    matching = " AND ".join(_WHOLE_NUMBER if word.isdecimal() else "instr(words, ?)" for word in words) or "false"
    exact = f"ref IN ({', '.join('?' * len(named))})"
    query = f"""SELECT ref, count(*) OVER () FROM search JOIN board USING (ref) WHERE {exact} OR ({matching})
                ORDER BY NOT {exact}, ended_at IS NOT NULL, coalesce(ended_at, since) DESC, ref LIMIT ? OFFSET ?"""
    rows = reader.db.execute(query, (*named, *words, *named, limit, offset)).fetchall()
    return [card for ref, _ in rows if (card := reader.card(ref))], rows[0][1] if rows else 0
