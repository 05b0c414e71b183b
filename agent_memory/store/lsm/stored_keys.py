"""All namespaces share one sorted key space. Tabs set them apart, since no name can hold one."""

from mmh3 import mmh3_32_uintdigest

from agent_memory.store import audiences
from agent_memory.store.keys import DERIVED, INTERNAL, LAST_KEY, RESERVED, prefix_ranges

NAMED = ("\t[", "\t\\")
"""The range of every key in a named namespace."""
DERIVED_NAMED = (f"{RESERVED}derived [", f"{RESERVED}derived \\")
"""Last, so that whoever opens a table finds the memories first."""

hash_key = mmh3_32_uintdigest
"""Of a stored key in UTF-8. It drives the Bloom filter and the hash index, and seeds record checksums."""


def prefix_of(namespace: str) -> str:
    if namespace.startswith(DERIVED):
        return f"{DERIVED_NAMED[0]}{namespace.removeprefix(DERIVED)}]\t"
    return f"\t[{namespace}]\t" if namespace else ""


def split(stored_key: str) -> tuple[str, str]:
    """The namespace and the key."""
    if stored_key.startswith(DERIVED_NAMED[0]):
        namespace, _, key = stored_key.removeprefix(DERIVED_NAMED[0]).partition("]\t")
        return DERIVED + namespace, key
    if not stored_key.startswith(NAMED[0]):
        return "", stored_key
    namespace, _, key = stored_key[2:].partition("]\t")
    return namespace, key


def describe(stored_key: str) -> str:
    return audiences.describe(*split(stored_key))


def ranges(namespace: str, prefix: str) -> list[tuple[str, str]]:
    start = prefix_of(namespace)
    return [(start + low, start + high) for low, high in prefix_ranges(prefix)]


def internal_range(namespace: str) -> tuple[str, str]:
    start = prefix_of(namespace) + INTERNAL
    return start, start + LAST_KEY


def audiences_range(namespace: str) -> tuple[str, str]:
    start = prefix_of(namespace + audiences.SEPARATOR).removesuffix("]\t")
    return start, start + LAST_KEY
