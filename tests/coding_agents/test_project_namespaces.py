import subprocess

import pytest

from agent_memory import InvalidInputError
from agent_memory.projects import MARKER, project_namespace
from agent_memory.store.keys import check_key


def made(folder):
    folder.mkdir(parents=True)
    return folder


def test_subfolders_links_and_worktrees_share_a_namespace(tmp_path):
    main, tree = tmp_path / "my repo", tmp_path / "fix"
    git = ["git", "-C", made(main), "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", tree]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    (tmp_path / "link").symlink_to(main)
    folders = [main, made(main / "src/db"), tree, made(tree / "docs"), tmp_path / "link"]
    (namespace,) = set(map(project_namespace, folders))
    assert namespace.startswith("project/my-repo-")


def test_namesakes_submodules_and_marked_folders_differ(project, tmp_path):
    (made(project / "vendored") / ".git").write_text("gitdir: ../.git/modules/vendored\n")
    (made(project / "marked") / MARKER).touch()
    folders = [project, made(tmp_path / "other/shop"), project / "vendored", project / "marked"]
    assert len(set(map(project_namespace, folders))) == 4
    assert project_namespace(made(project / "marked/inside")) == project_namespace(project / "marked")


def test_a_repository_of_dotfiles_does_not_join_the_folders_under_it(home):
    made(home / ".git")
    assert project_namespace(made(home / "a")) != project_namespace(made(home / "b"))


@pytest.mark.parametrize("name", ["tab\tand\nline", "caf\udce9", "x" * 255])
def test_any_folder_gives_a_valid_namespace(tmp_path, name):
    check_key(project_namespace(made(tmp_path / name)))


def test_a_mistyped_folder_is_refused(project):
    with pytest.raises(InvalidInputError, match="not a folder"):
        project_namespace(project / "missing")
