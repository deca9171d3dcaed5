"""Makes tests/golden/2 with the real commands, from synthetic files.

    PYTHONPATH=tests/helpers python tests/golden/make_2.py

Once format 2 is released those files are never made again. This stays as the record of what they hold.
"""

import os
import shutil
import socket
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from artifact_files import TEMPLATE, gguf_bytes, jsonl_bytes
from fault_scenarios import holders_of
from harness_folders import harbor_job
from harness_logs import LmEval, inspect_log, write_log
from hosting import serving
from people import Person, review_table
from support import LARGE, commit, git, sha, write

TARGET = Path(__file__).resolve().parent / "2"
SIGNED = ("--key", "bench.key", "--key", "cosigner.key")

POLICY = """\
name = "doors"
require = ["transcript"]

[[rule]]
name = "marks_follow_from_answers"
each = "transcript"
expect = "record.solved == (record.reply == record.door)"

[[rule]]
name = "score_equals_recount"
expect = "near(claims.solved, double(artifacts.transcript.fields.solved.sum) / 4.0, 1e-9)"
confirms = ["solved"]

"""
CONFIG = """\
[bench]
title = "Doors"
caveat = "All data here is synthetic."

[group.doors]
title = "Three doors"
headline = "solved"
"""


def transcript(solved, wrongly_marked=False):
    marks = [number < solved for number in range(4)]
    return jsonl_bytes(
        {"door": 1, "reply": int(mark and not wrongly_marked), "solved": mark} for mark in marks
    )


def recorded_run(bench):
    """`prov run`, with captured source, a patch, a model server and a claim that is read from a file."""
    script = "cp ../harness/canned.jsonl $1 && echo '{\"solved\": 0.75}' > result.json\n"
    commit("harness", {"play.sh": script, "canned.jsonl": transcript(3), "private.txt": "synthetic, private"})
    write("harness/notes.txt", "A synthetic uncommitted change.\n")
    model, adapter = write("model.gguf", gguf_bytes()), write("adapter.gguf", gguf_bytes("adapter"))
    write("server/props", {"model_path": str(model), "chat_template": TEMPLATE, "build_info": "synthetic"})
    write("server/lora-adapters", [{"path": str(adapter), "scale": 0.5}])
    played = write("runs/.gitkeep", "").with_name("played.jsonl")
    Path("work").mkdir()
    options = ["--group", "doors", "--commit", "harness=../harness", "--claim-from", "solved=result:/solved"]
    options += ["--input", f"model={model}", "--input", f"adapter={adapter}"]
    options += ["--output", f"transcript={played}", "--output", "result=result.json"]
    with serving("server") as server, chdir("work"):
        bench("run", "recorded", *options, "--server", server.url, "--", "sh", "../harness/play.sh", played)


def reviewed_runs(bench):
    """The group `doors`, whose policy checks each record and asks for an approval."""
    submitter, reviewer = Person("submitter"), Person("reviewer")
    bench("policy", "use", write("doors.toml", POLICY + review_table(1, reviewer)), "--group", "doors")
    recorded_run(bench)
    for person, run, solved in (
        (submitter, "submitted", 2),
        (bench, "rejected", 1),
        (bench, "unreviewed", 4),
    ):
        played = f"transcript={write(f'{run}.jsonl', transcript(solved))}"
        person("ingest", "--run", run, played, "--group", "doors", "--claim", f"solved={solved / 4}")
    played = f"transcript={write('mismarked.jsonl', transcript(4, wrongly_marked=True))}"
    bench("ingest", "--run", "mismarked", played, "--group", "doors", "--claim", "solved=1.0")
    bench("describe", "--config", write("prov.toml", CONFIG))
    submitter.submit("submitted", "--name", "Synthetic submitter", output="submission.tar.zst")
    bench("accept", "submission.tar.zst", "--key", submitter.pub)
    for run, decision in (("recorded", "approve"), ("submitted", "approve"), ("rejected", "reject")):
        bench("review", run, "--key", reviewer.key, f"--{decision}", "--note", "A synthetic review.")


def harness_logs(bench):
    """Each has a caveat. The last needs version 2 of the readers."""
    results = LmEval(filters=("strict",))
    results.results["n-samples"]["quiz"]["original"] = 10
    results.results["config"]["limit"] = 4
    bench("ingest", results.write("lm-eval"), "--id", "lm-eval", "--group", "logs")
    log = inspect_log()
    log["eval"]["dataset"]["samples"], log["eval"]["config"]["limit"] = 10, 4
    bench("ingest", "--run", "inspect", f"log={write_log(log, 'eval')}", "--group", "logs")
    harbor_job("job")
    bench("ingest", "job", "--id", "harbor", "--group", "logs")


def runs_with_a_history(bench):
    """The group `misc`, with the kinds of entry and the fields that the others lack."""
    misc = ("--group", "misc")
    write("tools/run.sh", "echo synthetic\n").chmod(0o755)
    write("tools/left-out.log", "synthetic")
    bench("ingest", "tools", "--exclude", "*.log")
    large = write(f"hub/datasets--synthetic--zeros/snapshots/{'0' * 40}/large.bin", bytes(LARGE + 2))
    bound = ("tools=tools", f"data={large}", "--exclude", "*.log", *misc)
    bench("ingest", "--run", "amended", *bound, "--claim", "score=1")
    bench(
        "ingest",
        "--run",
        "amended",
        *bound,
        "--claim",
        "score=2",
        "--amend",
        "amended",
        "--reason",
        "Recounted.",
    )
    bench("note", "amended", "A synthetic note.")
    bench("exclude", "amended", "--reason", "By mistake.")
    bench("exclude", "amended", "--undo", "--reason", "It was a mistake.")
    bench("exclude", "crashed", "--reason", "It never started.", *misc)
    bench(
        "run", "failed", "--input", "script=tools/run.sh", "--exclude", "*.log", *misc, "--", "false", code=1
    )

    # The manifest's file has other line endings at first, and its repository has lost a blob.
    pinned = commit("shallow", {"lost.txt": "synthetic, lost"})
    blob = git("shallow", "rev-parse", "HEAD:lost.txt")
    Path("shallow/.git/objects", blob[:2], blob[2:]).unlink()
    answers = {"path": "answers.txt", "sha256": sha(b"synthetic answers\n"), "bytes": 18}
    manifest = write(
        "declared/manifest.json", {"commit": pinned, "answers": answers, "seedSha256": sha(b"seed")}
    )
    options = ("--id", "declared", "--as-claim", "seedSha256", "--repo", "source=shallow", *misc)
    for content in ("synthetic answers\r\n", "synthetic answers\n"):
        write("declared/answers.txt", content)
        bench("ingest", manifest, *options)

    bench("ingest", "--run", "leaked", f"answers={write('leaked.txt', 'synthetic, taken down')}", *misc)
    bench("ingest", "--run", "withdrawn", f"notes={write('withdrawn.txt', 'synthetic, withdrawn')}", *misc)
    notes, extra = write("purged.txt", "synthetic, purged"), write("extra.txt", "synthetic, brought back")
    bench("ingest", "--run", "purged", f"notes={notes}", f"extra={extra}", *misc)
    for path in (notes, extra):
        bench("purge", sha(path), "--reason", "Synthetic.")
    bench("purge", sha(extra), "--undo", "--reason", "It was harmless.")
    bench("ingest", "--raw", extra)


def publish(bench):
    refused = ("rejected", "unreviewed", "mismarked", "purged", "crashed", "failed")
    options = [*SIGNED, "--include-source", "harness", "--include-patches"]
    options += [word for run in refused for word in ("--disclose", run)]
    site = ("--site", "site", "--address", "https://example.org/bench")
    bench("release", "create", "v1", "doors", "misc", *options, *site)
    bench("exclude", "withdrawn", "--reason", "Withdrawn after v1.")
    everything = ("doors", "logs", "amended", "declared", "leaked")
    bench("release", "create", "v2", *everything, *options, *site)
    bench("release", "takedown", "leaked.txt", "--site", "site", *SIGNED, "--reason", "It held the answers.")
    private = ("--withhold", sha(b"synthetic, private"), "--external", "data=https://example.org/large.bin")
    bench(
        "release",
        "create",
        "v3",
        *everything,
        *options,
        *private,
        "--previous",
        "site",
        "-o",
        "bundle.tar.zst",
    )
    remote = Path("remote").absolute().as_uri()
    bench("push", remote, "--include-source", "harness")
    bench("verify", "amended", "--remote", remote)
    bench("verify", "--all", code=1)


def pack(bench):
    # It says where this machine's repositories are.
    (bench.root / "local.json").unlink()
    bench.root.rename("store")
    for private in (
        str(Path.cwd()),
        str(Path.home()) + "/",
        sys.prefix,
        f'"{socket.gethostname()}"',
        "PRIVATE KEY",
    ):
        for place in ("store", "remote", "site"):
            assert not holders_of(private.encode(), Path(place)), f"{place} holds {private}"

    def without_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)

    TARGET.mkdir()
    with tarfile.open(TARGET / "stores.tar.xz", "w:xz") as archive:
        for place in ("store", "remote", "site"):
            archive.add(place, filter=without_owner)
    for name in ("bundle.tar.zst", "submission.tar.zst", "bench.pub", "cosigner.pub", "submitter.pub"):
        shutil.copyfile(name, TARGET / name)


def main():
    if TARGET.exists():
        sys.exit(f"{TARGET} exists. If its format has been released, it must stay as it is.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in [name for name in os.environ if name.startswith(("PROV_", "GIT_", "SOURCE_DATE_EPOCH"))]:
            del os.environ[name]
        os.environ.update(XDG_CACHE_HOME=f"{folder}/cache", XDG_STATE_HOME=f"{folder}/state")
        bench, _ = Person("bench"), Person("cosigner")
        for add in (reviewed_runs, harness_logs, runs_with_a_history, publish, pack):
            add(bench)


if __name__ == "__main__":
    main()
