"""Finds facts in JSON, YAML and TOML, and in the structure of Markdown."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from agent_memory.cognition.extraction import relations
from agent_memory.cognition.extraction.findings import MAX_FACTS, Findings, Origin, fact_of
from agent_memory.cognition.extraction.phrases import Triple
from agent_memory.compaction.statements import Statement
from agent_memory.documents import yaml_block

_MAX_CHARS = 1000
_MAX_NAME_PARTS = 100
_LONG_DOTTED_NAME = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_MAX_NAME_PARTS}}}"""
)


def _load_toml(text: str) -> object:
    """tomllib takes time and memory by the square of a dotted name's parts."""
    if _LONG_DOTTED_NAME.search(text):
        raise ValueError(f"a dotted name has more than {_MAX_NAME_PARTS} parts")
    return tomllib.loads(text)


_LOADERS = {"json": json.loads, "toml": _load_toml, "yaml": yaml_block.load}
_LOOKS_LIKE = {
    "toml": re.compile(r"(?:\s*+#.*+)*+\s*+\[\[?[\w.-]+\]\]?\s*\n"),
    "json": re.compile(r"\s*[{\[]"),
}
_FENCED = re.compile(r"```(json|yaml|toml) *\n(.*)\n```", re.DOTALL)
_DEPENDENCY_TABLES = ("dependencies", "dev-dependencies", "build-dependencies", "devDependencies")
_WEB_LINK = re.compile(r"(?<!!)\[([^\[\]]{1,200})\]\((https?://[^()\s]+)[^()]*\)")
_FENCE_LANGUAGE = re.compile(r"^ {0,3}(?:```|~~~)+ *([\w+#-]+)", re.MULTILINE)


def read_data(findings: Findings, origin: Origin, text: str, format: str | None) -> bool:
    """Says whether the text is data. One that should be and is not has its fault noted."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if (
        (fenced := _FENCED.fullmatch(text.strip()))
        and format in (None, fenced[1])
        and "\n```" not in fenced[2]
    ):
        format, text = fenced[1], fenced[2]
    kind = format or next((kind for kind, start in _LOOKS_LIKE.items() if start.match(text)), None)
    if kind not in _LOADERS:
        return False
    try:
        data = _LOADERS[kind](text)  # type: ignore[operator]
    except (ValueError, RecursionError, yaml_block.YamlFault) as error:
        if format:
            line = f"line {error.line_index + 1}: " if isinstance(error, yaml_block.YamlFault) else ""
            findings.fault = f"it is not valid {kind.upper()}, so it was read as prose: {line}{error!s:.200}"
        return False
    if not isinstance(data, dict | list):
        return False
    for package, dependency, version in _dependencies(data) if isinstance(data, dict) else ():
        relation = relations.named("depends_on")[0]
        triple = Triple(package, relation, dependency, rest=version)
        statement = f"{package} depends on {dependency} {version}".strip()
        findings.add_fact(fact_of(origin, statement, triple, type=relation.type), triple)
    read_fields(findings, origin, data)
    return True


def read_fields(findings: Findings, origin: Origin, data: object) -> None:
    for path, value in islice(_leaves(data), MAX_FACTS + 1):
        _add(findings, origin, f"{path}: {value}")


def read_outline(findings: Findings, origin: Origin, text: str, statements: list[Statement]) -> None:
    languages = tuple(dict.fromkeys(_FENCE_LANGUAGE.findall(text)))
    if headings := [statement.text for statement in statements if statement.kind == "heading"]:
        _add(findings, origin, f"Sections: {'; '.join(headings)}", tags=languages)
    elif languages:
        _add(findings, origin, f"Has code in {', '.join(languages)}", tags=languages)
    for label, url in (
        link for each in statements if each.kind != "code" for link in _WEB_LINK.findall(each.text)
    ):
        _add(findings, origin, f"{label}: {url}")


def _add(findings: Findings, origin: Origin, text: str, tags: tuple[str, ...] = ()) -> None:
    """With no claim: "port: 80" in one file neither repeats nor updates the same line in another."""
    fact = fact_of(origin, text, importance=0.4, tags=tags)
    findings.add_fact(replace(fact, claims=(), stances=()))


def _leaves(data: object) -> Iterator[tuple[str, str]]:
    waiting = [("", data)]
    while waiting:
        path, value = waiting.pop()
        path = path[:_MAX_CHARS]  # Each child gets a copy.
        if isinstance(value, dict):
            waiting += ((f"{path}.{name}" if path else name, value[name]) for name in reversed(value))
        elif isinstance(value, list):
            waiting += reversed([(f"{path}[{index}]", item) for index, item in enumerate(value[:MAX_FACTS])])
        elif value not in (None, ""):
            yield _encodable(path), _written(value)


def _dependencies(data: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Of a Cargo.toml, a package.json or a pyproject.toml."""
    package = _table(data, "package") or _table(data, "project") or data
    if (
        not isinstance(name := package.get("name", "workspace" if "workspace" in data else None), str)
        or not name.strip()
    ):
        return
    holders = [data, _table(data, "workspace"), *_table(data, "target").values()]
    found: list[tuple[str, Any]] = []
    for table in (_table(holder, title) for holder in holders for title in _DEPENDENCY_TABLES):
        for listed, wanted in table.items():
            found.append(
                (wanted.get("package", listed), wanted.get("version"))
                if isinstance(wanted, dict)
                else (listed, wanted)
            )
    if isinstance(requirements := package.get("dependencies"), list):
        matches = (re.match(r"([\w.-]+)(.*)", _written(each)) for each in requirements)
        found += ((parts[1], parts[2]) for parts in matches if parts)
    for dependency, version in found:
        if _written(dependency).strip():
            yield _encodable(name), _written(dependency), _written(version or "").strip()


def _table(holder: object, name: str) -> Mapping[str, Any]:
    return table if isinstance(holder, dict) and isinstance(table := holder.get(name), dict) else {}


def _written(value: object) -> str:
    try:
        return _encodable(json.dumps(value) if isinstance(value, bool) else str(value))
    except (ValueError, RecursionError):  # TOML's hex numbers can be longer than Python prints.
        return "(too large to show)"


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text[:_MAX_CHARS].encode(errors="replace").decode()
