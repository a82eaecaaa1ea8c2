"""Events and effects as JSON, for the store and for other machines."""

import json
import operator
from functools import reduce
from typing import Any

import msgspec

from the_loop.core.model.effects import Effect
from the_loop.core.model.events import Event


def _any_of(base: type) -> Any:
    return reduce(operator.or_, [base, *map(_any_of, base.__subclasses__())])


encode = msgspec.json.Encoder().encode
_events: msgspec.json.Decoder[Event] = msgspec.json.Decoder(_any_of(Event))
_effects: msgspec.json.Decoder[Effect] = msgspec.json.Decoder(_any_of(Effect))
decode_event = _events.decode
decode_effect = _effects.decode


def as_text(event: Event) -> str:
    """Half a surrogate pair, as in a file name that is not UTF-8, cannot be stored and becomes a question mark."""
    try:
        return encode(event).decode()
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(event), ensure_ascii=False).encode(errors="replace").decode()
