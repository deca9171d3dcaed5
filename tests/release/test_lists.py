"""The checksums of a folder are its listing. To bind them must not hand the folder over."""

from pathlib import Path

import pytest
from bundles import all_bytes, create, verified
from support import Prov, sha, write

ANSWER = b"a synthetic held-out answer"
SUMS = f"{sha(ANSWER)}  answer.txt\n".encode()


@pytest.fixture(params=["directly", "by a manifest"])
def prov(prov, request):
    write("heldout/answer.txt", ANSWER)
    prov("ingest", "--run", "private", "tests=heldout")
    if request.param == "directly":
        prov("ingest", "--run", "public", f"tests={write('published', SUMS)}")
    else:
        listed = {"path": Path(write("SHA256SUMS", SUMS)).name, "sha256": sha(SUMS)}
        prov("ingest", write("manifest.json", {"id": "public", "artifacts": {"tests": listed}}))
    return prov


def test_a_release_holds_only_the_list(prov):
    create(prov, "public")
    assert verified(prov)["runs"][0]["qualified"]
    assert SUMS in all_bytes("v1") and ANSWER not in all_bytes("v1")


def test_an_export_holds_only_the_list(prov):
    prov("export", "public", "out")
    assert SUMS in all_bytes("out") and ANSWER not in all_bytes("out")


def test_a_push_sends_only_the_list(prov):
    prov("push", remote := Path("remote").resolve().as_uri(), "public")
    other = Prov("other")
    other("pull", remote)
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
    assert prov.verdict("public")["qualified"]
    assert prov.faults("private") == {"tests": "corrupt"}
