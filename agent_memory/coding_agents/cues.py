"""What to look for, given a prompt. One for a coding agent may be a word, or a page of logs."""

import re
from typing import NamedTuple

_MAX_READ_CHARS = 16_000
_MAX_QUERY_CHARS = 1_000
_MAX_SENTENCES = 6
_MAX_TOKENS = 16
_MIN_SENTENCE_WORDS = 4

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|[\n\u3002]")
_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_WORD = re.compile(r"#?\w+(?:(?:::|[./@-])\w+)*", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(
    r"""[a-z0-9]_[a-z0-9]        # snake_case
    | (?-i:[a-z]{2}[A-Z][a-z])   # camelCase
    | \w\w(?:\.|::)[a-z]         # a file or a member
    | [a-z]/\w.*/ | ^\#\d\d      # a path, an issue
    | (?-i:[A-Z]-?\d{3}|[A-Z]{2}-\d)  # a ticket, an error's code
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Cues(NamedTuple):
    queries: list[str]
    """The prompt, and its sentences one by one, as each may be on a subject of its own."""
    tokens: list[str]
    """Paths, symbols, ticket ids and code spans."""


def cues_in(prompt: str) -> Cues:
    text = _both_ends(prompt, _MAX_READ_CHARS).encode(errors="replace").decode()
    prose = _CODE_BLOCK.sub("\n", text).strip()
    sentences = [each for each in _SENTENCE_END.split(prose) if len(each.split()) >= _MIN_SENTENCE_WORDS]
    if len(sentences) > _MAX_SENTENCES:
        sentences = sentences[: _MAX_SENTENCES // 2] + sentences[-_MAX_SENTENCES // 2 :]
    queries = [_both_ends(each.strip(), _MAX_QUERY_CHARS) for each in (prose or text, *sentences)]
    spans = [span for span in _CODE_SPAN.findall(prose) if _is_telling(span)]
    words = [word for word in _WORD.findall(f"{prose}\n{text}") if len(word) <= 200]
    # A memory names `db/pool.py` or `pool.py`, where a traceback has the whole path.
    names = [
        each for word in words for each in (word, word.rpartition("/")[2]) if _LOOKS_LIKE_CODE.search(each)
    ]
    return Cues(
        [query for query in dict.fromkeys(queries) if any(map(str.isalnum, query))],
        list(dict.fromkeys([*spans, *names]))[:_MAX_TOKENS],
    )


def mentions(text: str, token: str) -> bool:
    """As a whole, so that OPS-12 is not found in OPS-123."""
    return token in text and bool(re.search(rf"(?<!\w){re.escape(token)}(?!\w)", text))


def _is_telling(span: str) -> bool:
    """A plain word is as common in backticks as out of them."""
    return 3 <= len(span) <= 80 and not span.strip().isalpha() and any(map(str.isalpha, span))


def _both_ends(text: str, max_chars: int) -> str:
    """What is asked stands before or after what is pasted."""
    return text if len(text) <= max_chars else f"{text[: max_chars // 2]}\n{text[-max_chars // 2 :]}"
