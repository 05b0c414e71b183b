"""The tool's six commands."""

from collections.abc import Iterator
from contextlib import contextmanager

from anthropic.lib.tools import BetaFunctionToolResultType, ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import (
    BetaCacheControlEphemeralParam,
    BetaMemoryTool20250818CreateCommand,
    BetaMemoryTool20250818DeleteCommand,
    BetaMemoryTool20250818InsertCommand,
    BetaMemoryTool20250818RenameCommand,
    BetaMemoryTool20250818StrReplaceCommand,
    BetaMemoryTool20250818ViewCommand,
)

from agent_memory.aio.threads import in_thread
from agent_memory.errors import InvalidInputError
from agent_memory.integrations.anthropic import lines
from agent_memory.integrations.anthropic.files import Files
from agent_memory.integrations.storage import Memory, folder_of, records_of
from agent_memory.store.keys import check_text

_COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")
_DEPTH = 2
_DIRECTORY_SIZE = "4K"  # The listing has a column for it, where a disk gives one block.


class AgentMemoryTool(BetaAbstractMemoryTool):
    """Keeps `/memories/<path>` as the key `<prefix>/<path>`. Each edit is a version."""

    def __init__(
        self,
        memory: Memory,
        *,
        prefix: str = "memories",
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._records, self._folder = records_of(memory), folder_of(prefix)

    def call(self, input: object) -> BetaFunctionToolResultType:
        return super().call(_checked(input))

    def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        with self._files() as files:
            if (text := files.read(command.path)) is not None:
                shown = lines.numbered(text, command.view_range)
                return f"Here's the content of {command.path} with line numbers:\n{shown}"
            rows = [
                f"Here're the files and directories up to {_DEPTH} levels deep in {command.path},"
                " excluding hidden items:",
                f"{_DIRECTORY_SIZE}\t{command.path}",
            ]
            for path, text in files.tree(command.path, _DEPTH):
                rows.append(
                    f"{_DIRECTORY_SIZE}\t{path}/" if text is None else f"{lines.size_of(text)}\t{path}"
                )
            return "\n".join(rows)

    def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        with self._files() as files:
            check_text(command.file_text, "file_text")
            files.create(command.path, command.file_text)
        return f"File created successfully at: {command.path}"

    def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        position = 0

        def replaced(text: str) -> str:
            nonlocal position
            position = lines.only_place_of(command.old_str, text)
            return text.replace(command.old_str, command.new_str)

        with self._files() as files:
            check_text(command.old_str, "old_str")
            check_text(command.new_str, "new_str")
            shown = lines.around(files.edit(command.path, replaced), position)
        return (
            "The memory file has been edited. Here is the snippet showing the change (with line numbers):\n"
            + shown
        )

    def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        with self._files() as files:
            check_text(command.insert_text, "insert_text")
            files.edit(
                command.path, lambda text: lines.inserted(text, command.insert_line, command.insert_text)
            )
        return f"The file {command.path} has been edited."

    def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        with self._files() as files:
            files.delete(command.path)
        return f"Successfully deleted {command.path}"

    def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        with self._files() as files:
            files.rename(command.old_path, command.new_path)
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    def clear_all_memory(self) -> str:
        """Deletes the tool's files, and no other key."""
        with self._files() as files:
            files.clear()
        return "All memory cleared"

    @contextmanager
    def _files(self) -> Iterator[Files]:
        """A mistake in a command goes back to the model. One in the program's own set-up does not."""
        files = Files(self._records(), self._folder)
        try:
            yield files
        except InvalidInputError as error:
            raise ToolError(str(error)) from error


class AsyncAgentMemoryTool(BetaAsyncAbstractMemoryTool):
    """`AgentMemoryTool`, for `AsyncAnthropic`."""

    def __init__(
        self,
        memory: Memory,
        *,
        prefix: str = "memories",
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._tool = AgentMemoryTool(memory, prefix=prefix)

    async def call(self, input: object) -> BetaFunctionToolResultType:
        return await super().call(_checked(input))

    async def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        return await in_thread(self._tool.view, command)

    async def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        return await in_thread(self._tool.create, command)

    async def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        return await in_thread(self._tool.str_replace, command)

    async def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        return await in_thread(self._tool.insert, command)

    async def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        return await in_thread(self._tool.delete, command)

    async def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        return await in_thread(self._tool.rename, command)

    async def clear_all_memory(self) -> str:
        return await in_thread(self._tool.clear_all_memory)


def _checked(input: object) -> object:
    if not (isinstance(input, dict) and input.get("command") in _COMMANDS):
        raise ToolError(f"command must be one of {', '.join(_COMMANDS)}")
    return input
