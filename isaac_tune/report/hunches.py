"""The configurations that were given to `add`, and have no run yet."""

from __future__ import annotations

from collections.abc import Iterator

from isaac_tune.model import canonical
from isaac_tune.store.requests import waiting_requests
from isaac_tune.store.stored_sweep import StoredSweep
from isaac_tune.text import count, listing, shorten, value_text

_LONGEST_HUNCH = 200


def waiting_hunches(stored: StoredSweep) -> list[str]:
    """Each as it was typed, in the order in which they will run. No driver has taken in the last ones yet."""
    state, typed = stored.state, []
    for params in state.waiting_hunches:
        spelt_out = [f"{key}={value_text(value)}" for key, value in params.items()]
        typed.append(state.hunch_words.get(canonical(params)) or spelt_out)
    for request in waiting_requests(stored.folder):
        if request.content.get("kind") == "add" and request.id not in state.request_ids:
            typed.append(request.content["words"])
    return [shorten(_text_of(words), _LONGEST_HUNCH) for words in typed]


def hunch_warnings(stored: StoredSweep) -> Iterator[str]:
    if hunches := waiting_hunches(stored):
        yield (
            f"Added, and not yet started: {count(len(hunches), 'configuration')}. "
            f"It takes a free slot, and enough of time_budget for a run. Waiting: {listing(hunches)}."
        )


def _text_of(words: list[str]) -> str:
    if words and words[0].isdecimal():
        return f"run {words[0]} with {' '.join(words[1:])}"
    return " ".join(words)
