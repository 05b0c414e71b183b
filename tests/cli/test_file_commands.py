import json
import signal
import subprocess
import sys


def test_export_then_import_into_another_store(run, tmp_path):
    vault, other = tmp_path / "vault", tmp_path / "other"
    run("put user/language 'Prefers Go.' --agent scout")
    assert run("export", vault) == "Wrote 1 file.\n"
    (vault / "(private to scout)/user/language.md").write_text("Prefers Rust.")
    assert "not imported" in run("export", vault, code=1)
    assert run("import", vault, "--data-dir", other) == "Imported 1 memory.\n"
    assert run("get user/language --agent scout --data-dir", other) == "Prefers Rust."
    run("get user/language --data-dir", other, code=1)


def test_watching_prints_a_line_for_each_change(tmp_path, location):
    (vault := tmp_path / "vault").mkdir()
    script = "import sys; from agent_memory.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "import", vault, "--watch", "--json", "--data-dir", location]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["imported"] == 0
            (vault / "note.md").write_text("new")
            assert json.loads(process.stdout.readline())["imported"] == 1
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130
