import signal
import subprocess
import sys

import pytest
from harness_logs import inspect_log, write_log
from support import PROV, check, commit, git, noise, sha, write


@pytest.fixture(autouse=True)
def source():
    commit(".", {"harness.py": "one\n", "gone.py": "x\n", "spec.json": "{}", ".gitignore": "ignored*\n"})


def record(prov, script, *options, code=0):
    bound = ("--input", "spec=spec.json", "--output", "log=out.txt", "--commit", "harness=.")
    return prov("run", "r", *bound, *options, "--", "sh", "-c", script, code=code)


def failure(prov):
    verdict = prov.verdict("r")
    assert not verdict["qualified"]
    return check(verdict, "command_succeeded")["detail"]


def test_a_clean_run_qualifies(prov):
    record(prov, "echo result > out.txt; mkdir __pycache__; touch __pycache__/x ignored.log")
    assert prov.faults("r") == {}
    shown = prov.json("show", "r")
    assert {b["role"]: b["expected"] for b in shown["bindings"]} == {
        "spec": sha(b"{}"),
        "log": sha(b"result\n"),
        "harness_commit": git(".", "rev-parse", "HEAD"),
    }
    assert shown["execution"]["started"] < shown["execution"]["ended"]


@pytest.mark.parametrize("edited", ["two\r\n", "one\r\n"])
def test_the_commit_and_the_patch_restore_the_exact_source(prov, tmp_path, edited):
    commit(".", {".gitattributes": "* text=auto\n"})
    git(".", "config", "core.fileMode", "false")
    write("harness.py", edited)
    write("new dir/tool", noise(500)).chmod(0o755)
    (tmp_path / "gone.py").unlink()
    objects = git(".", "count-objects")
    record(prov, "echo result > out.txt")
    assert prov.faults("r") == {}
    assert (git(".", "count-objects"), git(".", "diff", "--cached")) == (objects, "")
    prov("export", "r", "ignored-export")
    git(".", "clone", "-q", ".", "ignored-clone")
    git("ignored-clone", "apply", tmp_path / "ignored-export/harness.patch")
    clone = tmp_path / "ignored-clone"
    assert (clone / "harness.py").read_bytes() == edited.encode() and (
        clone / "new dir/tool"
    ).read_bytes() == noise(500)
    assert (
        (clone / "new dir/tool").stat().st_mode & 0o100
        and not (clone / "gone.py").exists()
        and not (clone / "out.txt").exists()
    )


def test_a_release_withholds_the_patch_unless_asked(prov):
    write("harness.py", "private idea\n")
    record(prov, "echo result > out.txt")
    prov("keygen", "k")
    for name, options, code in (("a", (), 1), ("b", ("--include-patches",), 0)):
        prov("release", "create", name, "r", "--key", "k.key", "-o", name, *options)
        prov("release", "verify", name, "--key", "k.pub", code=code)
        assert subprocess.run(["grep", "-rq", "private idea", name]).returncode == code


@pytest.mark.parametrize(
    "hide",
    [
        "git -C lib update-index --assume-unchanged harness.py; echo x > lib/harness.py",
        "git -C lib config status.showUntrackedFiles no; touch lib/new.py",
        "rm -rf lib/.git",
    ],
)
def test_a_submodule_cannot_hide_its_changes(prov, hide):
    commit("lib")
    git(".", "add", "lib")
    commit(".")
    prov("ingest", "--run", "clean", "--commit", "harness=.")
    subprocess.run(["sh", "-ec", hide], check=True)
    record(prov, "echo result > out.txt")
    assert (prov.faults("clean"), prov.faults("r")) == ({}, {"harness_commit": "dirty"})


def test_a_push_says_when_it_sends_a_patch_and_a_purge_takes_it_back(prov, tmp_path):
    remote = (tmp_path.parent / f"{tmp_path.name}-remote").as_uri()
    write("harness.py", "two\n")
    record(prov, "echo result > out.txt")
    (warning,) = prov.json("push", remote)["warnings"]
    assert "Sent the uncommitted source changes of r," in warning
    assert prov.json("push", remote)["warnings"] == []
    prov("verify", "r", "--remote", remote)
    (patch,) = [b["expected"] for b in prov.json("show", "r")["bindings"] if b["role"] == "harness_patch"]
    prov("purge", patch, "--reason", "Private")
    prov("push", remote)
    prov("verify", "r", "--remote", remote, code=1)


def test_changes_in_a_nested_repository_cannot_be_captured(prov):
    commit("nested")
    record(prov, "echo result > out.txt")
    assert prov.faults("r") == {"harness_commit": "dirty"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", "A=1"),
        ("prod.env", "HF_TOKEN=hunter2"),
        ("id", "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "A" * 64),
    ],
)
def test_a_secret_among_the_changes_stops_the_run_before_it_starts(prov, tmp_path, name, content):
    write(name, content)
    assert f"{name} may hold secrets" in record(prov, "touch out.txt", code=2).stderr
    assert not (tmp_path / "out.txt").exists() and not prov.root.exists()


@pytest.mark.parametrize(
    ("script", "code", "detail"),
    [
        ("echo x > out.txt; exit 7", 7, "the command exited with 7"),
        ("echo x > out.txt; kill -9 $$", 137, "interrupted by signal 9"),
        ("true", 0, "the output log is absent"),
        ("echo x > out.txt; echo 1 > spec.json", 0, "the input spec changed"),
        (
            "echo x > out.txt; echo two > harness.py; echo one > harness.py",
            0,
            "the source harness changed while it ran: harness.py",
        ),
        ("echo x > out.txt; touch stray.py", 0, "the source harness changed while it ran: stray.py"),
        (
            "echo x > out.txt; git -c user.name=S -c user.email=s@example.invalid commit -qm x --allow-empty",
            0,
            "the source harness changed",
        ),
    ],
)
def test_the_run_is_recorded_but_refused(prov, script, code, detail):
    record(prov, script, code=code)
    assert detail in failure(prov)
    prov("ingest", "--run", "r", "--claim", "x=1", "--amend", "r", "--reason", "cannot help")
    assert detail in failure(prov)


@pytest.mark.parametrize("script", ["true", "touch out.txt", "chmod +x out.txt", "echo more >> out.txt"])
def test_a_leftover_output_is_refused(prov, script):
    write("out.txt", "old\n")
    record(prov, script)
    assert "left over from before" in failure(prov)


def test_a_link_to_an_old_file_is_a_leftover_and_a_copy_is_not(prov):
    write("ignored-old", "old")
    record(prov, "ln -s ignored-old out.txt")
    assert "left over from before" in failure(prov)
    write("logs/.gitkeep", "")
    prov("run", "copy", "--output", "logs=logs", "--", "cp", "-p", "ignored-old", "logs/")
    assert prov.faults("copy") == {}


def test_an_input_link_that_is_pointed_elsewhere_and_back_has_changed(prov, tmp_path):
    (tmp_path / "ignored-link").symlink_to("spec.json")
    script = "ln -sfn gone.py ignored-link; ln -sfn spec.json ignored-link; echo x > out.txt"
    record(prov, script, "--input", "model=ignored-link")
    assert failure(prov) == "the input model changed while it ran"


def test_a_leftover_in_an_output_folder_is_refused(prov):
    write("logs/old.json", "{}")
    said = prov("run", "r", "--output", "logs=logs", "--", "touch", "logs/new.json").stderr
    assert said.startswith("The output logs already holds files.")
    assert "left over from before (old.json)" in failure(prov)


def test_running_again_takes_an_amendment(prov):
    record(prov, "echo 1 > out.txt; false", code=1)
    assert "has been run before" in record(prov, "true", code=2).stderr
    record(prov, "echo 2 > out.txt", "--amend", "--reason", "the GPU fell over")
    assert prov.faults("r") == {}


def test_secrets_paths_and_the_environment_stay_out_of_the_record(prov, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE_SETTING", "hunter2")
    arguments = [
        "--api-key",
        "hunter2",
        "url=https://u:hunter2@example.invalid",
        f"{tmp_path}/a",
        "--x=/opt/private/m.gguf",
    ]
    prov("run", "r", "--input", "spec=spec.json", "--", "true", *arguments)
    shown = prov.json("show", "r")
    assert shown["execution"]["command"] == [
        "true",
        "--api-key",
        "***",
        "url=https://***@example.invalid",
        "./a",
        "--x=…/m.gguf",
    ]
    assert "hunter2" not in str(shown)


def start(script):
    command = [*PROV, "run", "r", "--input", "spec=spec.json", "--", sys.executable, "-uc", script]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    )


def test_stdio_passes_through():
    with start("print(input().upper())") as process:
        assert process.communicate("hello\n")[0] == "HELLO\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_refuses_the_run_even_if_it_exits_0(prov, number):
    with start(
        f"import signal, sys, time; signal.signal({number}, lambda *_: sys.exit(0)); print(); time.sleep(60)"
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 0
    assert f"interrupted by signal {number}" in failure(prov)


def test_killing_prov_leaves_the_run_refused(prov):
    with start("import sys; print(); sys.stdin.read()") as process:
        process.stdout.readline()
        process.kill()
    assert "has not finished" in failure(prov)


def test_the_context_manager_records_claims_late_outputs_and_exceptions(prov):
    with prov.api.record("good", commits={"harness": "."}) as run:
        run.output("log", write("late.txt", "x"))
        run.claim("score", 0.5)
    assert prov.api.verify("good").qualified and prov.api.show("good").claims == {"score": 0.5}
    with pytest.raises(ZeroDivisionError), prov.api.record("r") as run:
        run.output("log", "late.txt")
        raise ZeroDivisionError
    assert failure(prov).startswith("it raised ZeroDivisionError; the output log is left over")


def test_a_log_that_calls_its_tree_dirty_qualifies_only_if_the_recorded_command_wrote_it(prov):
    write("harness.py", "edited\n")
    log = inspect_log(commit=git(".", "rev-parse", "--short", "HEAD"))
    log["eval"]["revision"]["dirty"] = True
    path = write_log(log, "eval", "ignored-log")
    prov(
        "run",
        "r",
        "--output",
        "logs=logs",
        "--commit",
        "harness=.",
        "--",
        "install",
        "-D",
        path,
        "logs/a.eval",
    )
    prov(
        "run",
        "later",
        "--input",
        f"log={path}",
        "--output",
        "logs=ignored-out",
        "--commit",
        "harness=.",
        "--",
        "touch",
        "ignored-out",
    )
    for run in ("r", "later"):
        prov("ingest", "logs/a.eval", "--id", run, "--repo", "source=.")
    assert (prov.faults("r"), prov.faults("later")) == ({}, {"source": "dirty", "log_is_an_output": "failed"})


def test_a_new_attempt_keeps_nothing_of_the_last_ones_log(prov):
    path = write_log(inspect_log(), "eval", "ignored-log")
    record(prov, f"cp {path} out.txt")
    prov("ingest", path, "--id", "r")
    assert prov.verdict("r")["confirmed"] == ["samples", "scores"]
    record(prov, "echo other > out.txt", "--amend", "--reason", "another model")
    shown = prov.api.show("r")
    assert (shown.claims, shown.manifests, prov.faults("r")) == ({}, [], {})
    prov("ingest", path, "--id", "r")
    assert prov.faults("r") == {"log_is_an_output": "failed"}


def test_a_device_and_a_servers_route_are_no_local_paths(prov):
    script = "echo /v1/chat/completions /srv/me/a.txt > out 2>/dev/null"
    prov("run", "plain", "--output", "result=out", "--", "sh", "-c", script)
    assert script.replace("/srv/me", "…") in prov("show", "plain").stdout
