"""Cuts Markdown into the smallest pieces that can change on their own: sentences, items and lines of code."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Literal, NamedTuple

_FENCE = re.compile(r"\s*+(`{3,}+(?=[^`]*+$)|~{3,}+)(.*)")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_MARKER = re.compile(r"\s*+(?:>\s*+)*+(?:(?:[-*+•]|\d{1,3}[.)])\s++)?")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DMJS]r\.)(?<!\b(?:Ms|St|vs)\.)(?<!\bMrs\.)(?<!\.[a-z]\.) (?=[^a-z0-9])"
    r"|(?<=[\u3002\uff01\uff1f]) ?"
)
_RULE = re.compile(r"[-=*_|:\s]*+")
_WRAPPED_LINE_CHARS = 60
_SHORT_WORDS = 5

Identity = tuple[str, str]


class Statement(NamedTuple):
    kind: Literal["prose", "code", "heading", "field"]
    text: str
    section: str = ""
    """The heading that it stands under."""

    @property
    def identity(self) -> Identity:
        """Equal for statements that say the same. A short one takes its meaning from its heading."""
        if self.kind in ("code", "field"):
            return "", self.text
        wording = self.text.replace("**", "").rstrip(".:")
        return self.section if wording.count(" ") < _SHORT_WORDS else "", wording


def statements_of(body: str, section: str = "") -> Iterator[Statement]:
    wrapped: list[str] = []

    def sentences() -> Iterator[Statement]:
        paragraph = " ".join(" ".join(wrapped).split())
        wrapped.clear()
        return (Statement("prose", text, section) for text in _SENTENCE_END.split(paragraph) if text)

    for line, fence, is_delimiter in fenced_lines(body):
        if not fence and wrapped and _continues(wrapped[-1], line):
            wrapped.append(line)
            continue
        if wrapped:
            yield from sentences()
        if is_delimiter or _RULE.fullmatch(line):
            continue
        if fence:
            if any(map(str.isalnum, line)):
                yield Statement("code", line.strip(), section)
        elif heading := _HEADING.match(line):
            section = heading[1].strip()
            yield Statement("heading", section)
        else:
            wrapped.append(_MARKER.sub("", line, count=1))
    yield from sentences()


def code_of(text: str) -> str:
    """The lines inside the code fences, exactly as written."""
    return "".join(
        f"\n{line}" for line, fence, is_delimiter in fenced_lines(text) if fence and not is_delimiter
    )


def open_fence(text: str) -> str:
    """The code fence that `text` leaves unclosed, if any."""
    last = deque(fenced_lines(text), maxlen=1)
    return last[0][1] if last else ""


def fenced_lines(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each line, the fence that is open after it, and whether it opens or closes one."""
    fence = ""
    for line in text.splitlines():
        found = _FENCE.match(line)
        if found and not fence:
            fence = found[1]
            yield line, fence, True
        elif found and found[1].startswith(fence) and not found[2].strip():
            fence = ""
            yield line, fence, True
        else:
            yield line, fence, False


def _continues(previous: str, line: str) -> bool:
    """Whether a line break only wraps a sentence, as opposed to ending an entry in a log or a list."""
    return len(previous) >= _WRAPPED_LINE_CHARS and previous[-1] not in ".!?:" and line.lstrip()[:1].islower()
