"""A filesystem in memory that knows which bytes and which names would survive a power cut."""

import errno
import os
import posixpath
import sys
import weakref

SECTOR = 64  # Small, so that short records tear too.


class _Inode:
    def __init__(self, content=b""):
        self.data = bytearray(content)
        self.synced = bytearray(content)
        self.unsynced = []  # (offset, bytes) for a write, (size, None) for a truncation.
        self.failed_syncs = []
        self.locks = weakref.WeakKeyDictionary()

    def after_kill(self):
        copy = _Inode(self.synced)
        copy.data, copy.unsynced = bytearray(self.data), list(self.unsynced)
        return copy

    def after_power_cut(self, survives, path):
        content = bytearray(self.synced)
        for offset, data in self.unsynced:
            if data is None:
                if survives(f"{path} size"):
                    del content[offset:]
                continue
            for start in range(offset - offset % SECTOR, offset + len(data), SECTOR):
                if survives(path):
                    first = max(start, offset)
                    _write(content, first, data[first - offset : start + SECTOR - offset])
        return _Inode(content)


class _Folder:
    def __init__(self):
        self.entries = {}
        self.synced = {}
        self.failed_syncs = []
        self.locks = weakref.WeakKeyDictionary()

    def after_kill(self):
        copy = _Folder()
        nodes = {node: node.after_kill() for node in {*self.entries.values(), *self.synced.values()}}
        copy.entries = {name: nodes[node] for name, node in self.entries.items()}
        copy.synced = {name: nodes[node] for name, node in self.synced.items()}
        return copy

    def after_power_cut(self, survives, path):
        copy = _Folder()
        for name in sorted({*self.entries, *self.synced}):
            if node := (self.entries if survives(f"{path}/{name}/") else self.synced).get(name):
                copy.entries[name] = copy.synced[name] = node.after_power_cut(survives, f"{path}/{name}")
        return copy


def _write(content, offset, data):
    content.extend(bytes(max(offset - len(content), 0)))
    content[offset : offset + len(data)] = data


def _error(number, path=None):
    return OSError(number, os.strerror(number), path)


class Sabotage:
    """Makes the syncs that pass through one line of the engine, such as "wal.py:90", do nothing."""

    def __init__(self, ignored_line=None):
        self.ignored_line = ignored_line
        self.sync_lines = set()


class SimulatedDisk:
    """`before_call(name, path)` runs before every operation, and may raise."""

    def __init__(self, root=None, sabotage=None):
        self.root = root or _Folder()
        self.sabotage = sabotage or Sabotage()
        self.before_call = lambda name, path: None

    def after_power_cut(self, survives=lambda path: False):
        """A new disk with all that was synced, and each other sector and name for which `survives(path)`.

        The path of a name ends in "/", and that of a truncation in " size".
        """
        return SimulatedDisk(self.root.after_power_cut(survives, ""), self.sabotage)

    def after_kill(self):
        """A new disk on which every process has died, and what they had not synced is still at risk."""
        return SimulatedDisk(self.root.after_kill(), self.sabotage)

    def files(self, node=None, path=""):
        node = node or self.root
        if isinstance(node, _Inode):
            return {path: bytes(node.data)}
        nested = (self.files(child, f"{path}/{name}") for name, child in node.entries.items())
        return {name: data for files in nested for name, data in files.items()}

    def _find(self, path):
        node = self.root
        for name in filter(None, path.split("/")):
            if not isinstance(node, _Folder):
                raise _error(errno.ENOTDIR, path)
            if not (node := node.entries.get(name)):
                raise _error(errno.ENOENT, path)
        return node

    def _place(self, path):
        return self._find(posixpath.dirname(path)), posixpath.basename(path)

    def _really_syncs(self):
        frame, lines = sys._getframe(2), set()
        while "agent_memory" in frame.f_code.co_filename:
            lines.add(f"{posixpath.basename(frame.f_code.co_filename)}:{frame.f_lineno}")
            frame = frame.f_back
        self.sabotage.sync_lines |= lines
        return self.sabotage.ignored_line not in lines

    def open(self, path, mode):
        self.before_call("create" if mode == "create" else "open", path)
        if mode == "create":
            parent, name = self._place(path)
            inode = parent.entries.setdefault(name, _Inode())
            if inode.data:
                inode.data.clear()
                inode.unsynced.append((0, None))
        return _File(self, self._find(path), path)

    def open_lock(self, path):
        parent, name = self._place(path)
        self.before_call("open" if name in parent.entries else "create", path)
        return _File(self, parent.entries.setdefault(name, _Inode()), path)

    def open_folder_lock(self, path):
        return self.open(path, "read")

    def replace(self, source, target):
        self.before_call("replace", target)
        self._find(source)
        (old_parent, old_name), (parent, name) = self._place(source), self._place(target)
        parent.entries[name] = old_parent.entries.pop(old_name)

    def remove(self, path):
        self.before_call("remove", path)
        self._find(path)
        parent, name = self._place(path)
        del parent.entries[name]

    def names(self, folder):
        self.before_call("names", folder)
        return list(self._find(folder).entries)

    def make_folder(self, path):
        parent, name = self._place(path)
        if name in parent.entries:
            raise _error(errno.EEXIST, path)
        self.before_call("make_folder", path)
        parent.entries[name] = _Folder()

    def sync_folder(self, path):
        self.before_call("sync_folder", path)
        if self._really_syncs():
            folder = self._find(path)
            folder.synced = dict(folder.entries)


class _File:
    def __init__(self, disk, inode, path):
        self._disk, self._inode, self._path = disk, inode, path
        self._failures_seen = len(inode.failed_syncs)

    def read(self, size, offset):
        self._disk.before_call("read", self._path)
        return bytes(self._inode.data[offset : offset + size])

    def size(self):
        self._disk.before_call("size", self._path)
        return len(self._inode.data)

    def write(self, data, offset):
        try:
            self._disk.before_call("write", self._path)
        except BaseException:
            data = data[: len(data) // 2]  # A failed or interrupted write leaves a part behind.
            raise
        finally:
            _write(self._inode.data, offset, data)
            self._inode.unsynced.append((offset, bytes(data)))

    def truncate(self, size):
        self._disk.before_call("truncate", self._path)
        del self._inode.data[size:]
        self._inode.unsynced.append((size, None))

    def sync(self):
        inode = self._inode
        try:
            self._disk.before_call("sync", self._path)
        except OSError as error:
            inode.failed_syncs.append(error.errno)
            # As Linux does: the pages stay readable, but count as clean, so no later sync writes them.
            inode.unsynced = [change for change in inode.unsynced if change[1] is None]
        if self._failures_seen < len(inode.failed_syncs):  # Linux tells each opening of the file once.
            self._failures_seen = len(inode.failed_syncs)
            raise _error(inode.failed_syncs[-1], self._path)
        if self._disk._really_syncs():
            for offset, data in inode.unsynced:
                if data is None:
                    del inode.synced[offset:]
                else:
                    _write(inode.synced, offset, data)
            inode.unsynced = []

    def try_lock(self, shared=False):
        others = [is_shared for holder, is_shared in self._inode.locks.items() if holder is not self]
        if others and not (shared and all(others)):
            return False
        self._inode.locks[self] = shared
        return True

    def lock(self):
        assert self.try_lock(), f"deadlock on {self._path}"

    def unlock(self):
        self._inode.locks.pop(self, None)

    def is_removed(self):
        parent, name = self._disk._place(self._path)
        return parent.entries.get(name) is not self._inode
