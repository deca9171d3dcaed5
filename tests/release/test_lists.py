"""The checksums of a folder are its listing. To bind them must not hand the folder over."""

from pathlib import Path

import pytest
from bundles import Forger, all_bytes, create, verified
from support import Prov, check, sha, write

from provenance.store import tree_mark

ANSWER = b"a synthetic held-out answer"
SUMS = f"{sha(ANSWER)}  answer.txt\n".encode()


@pytest.fixture(params=["directly", "SHA256SUMS", "CHECKSUMS", "heldout.sums", "heldout.hash"])
def prov(prov, request):
    write("heldout/answer.txt", ANSWER)
    prov("ingest", "--run", "private", "tests=heldout")
    if request.param == "directly":
        prov("ingest", "--run", "public", f"tests={write('published', SUMS)}")
    elif request.param == "heldout.hash":
        write(request.param, SUMS)
        prov("ingest", write("SHA256SUMS", f"{sha(SUMS)}  {request.param}\n"), "--id", "public")
    else:
        listed = {"path": Path(write(request.param, SUMS)).name, "sha256": sha(SUMS)}
        prov("ingest", write("manifest.json", {"id": "public", "artifacts": {"tests": listed}}))
    return prov


def test_a_release_holds_only_the_list(prov):
    create(prov, "public")
    assert verified(prov)["runs"][0]["qualified"]
    assert SUMS in all_bytes("v1") and ANSWER not in all_bytes("v1")


def test_a_bundle_that_also_holds_the_folder_still_opens(prov):
    """prov 0.1.0 wrote it so."""
    create(prov, "public")
    forger = Forger()
    forger.entries.append(tree_mark(sha(SUMS)))
    write(forger.object(sha(ANSWER)), ANSWER)
    forger.sign()
    assert verified(prov)["runs"][0]["qualified"]


def test_an_export_holds_only_the_list(prov):
    prov("export", "public", "out")
    assert SUMS in all_bytes("out") and ANSWER not in all_bytes("out")


@pytest.mark.parametrize(("pushed", "pulled"), [(["public"], []), ([], ["public"])])
def test_a_remote_passes_on_only_the_list(prov, pushed, pulled):
    prov("push", remote := Path("remote").resolve().as_uri(), *pushed)
    other = Prov("other")
    other("pull", remote, *pulled)
    assert other.verdict("public")["qualified"]
    other("ingest", write("guess.json", {"id": "guess", "artifacts": {"answer": {"sha256": sha(ANSWER)}}}))
    assert other.faults("guess") == {"answer": "missing"}


def test_a_submission_of_the_list_is_accepted_where_the_folder_is(prov):
    prov("keygen", "k")
    prov("submit", "public", "--key", "k.key", "-o", "sent")
    maintainer = Prov("maintainer")
    maintainer("ingest", "--run", "private", "tests=heldout")
    maintainer("accept", "sent", "--key", "k.pub")
    assert maintainer.verdict("public")["qualified"]


def test_the_folder_stays_one_for_the_run_that_binds_it(prov):
    prov.damage(sha(ANSWER))
    together = prov.json("verify", "--all", code=1)["runs"]
    assert {run["id"]: run["qualified"] for run in together} == {"private": False, "public": True}


def test_a_rule_sees_a_list_as_a_file_beside_the_run_that_binds_the_folder(prov):
    write("p.toml", 'name = "p"\n[[rule]]\nname = "folder"\nexpect = "has(artifacts.tests.files)"')
    prov("ingest", "--run", "direct", f"tests={write('sums', SUMS)}")
    together = prov.json("verify", "private", "direct", "--policy", "p.toml", code=1)["runs"]
    assert {run["id"]: run["qualified"] for run in together} == {"private": True, "direct": False}


def test_a_list_is_no_transcript_though_the_store_has_the_folder(prov):
    prov("ingest", "--run", "r", f"transcript={write('sums', SUMS)}")
    for verdict in (prov.verdict("r"), prov.json("verify", "--all", code=1)["runs"][-1]):
        assert check(verdict, "transcript_is_whole")["detail"].startswith("transcript is a list of checksums")


def test_a_folder_with_the_name_of_a_list_stays_one_and_is_warned_of(prov):
    write("output.txt/answer.txt", ANSWER)
    listed = {"path": "output.txt", "sha256": sha(SUMS)}
    prov("ingest", write("spark.json", {"id": "spark", "artifacts": {"predictions": listed}}))
    assert "spark binds output.txt, which is named as a list" in create(prov, "spark").stderr
    assert ANSWER in all_bytes("v1")
    prov.damage(sha(ANSWER))
    assert prov.faults("spark") == {"predictions": "corrupt"}
