"""What an ingest saw, such as the files that it left out, from one release to the next."""

from pathlib import Path

from bundles import create, verified
from support import Prov, write


def test_a_remark_that_comes_or_goes_is_told(prov):
    write("logs/kept.txt", "synthetic")
    prov("ingest", "--run", "r", "logs=logs")
    create(prov, "r")
    write("logs/bad.txt", "left out")
    prov("ingest", "--run", "r", "logs=logs", "--exclude", "bad*")
    prov("release", "create", "v2", "r", "--key", "k.key", "-o", "v2", "--previous", "v1")
    (noted,) = verified(prov, "--previous", "v1", bundle="v2")["changes"]["noted"]
    assert "left out bad.txt" in noted["notes"][0]

    Path("logs/bad.txt").unlink()
    rebuilt = Prov("rebuilt")
    rebuilt("ingest", "--run", "r", "logs=logs")
    rebuilt("release", "create", "v3", "r", "--key", "k.key", "-o", "v3", "--previous", "v2")
    (warning,) = verified(prov, "--previous", "v2", bundle="v3")["warnings"]
    assert warning.startswith("r no longer says what the previous release did") and "bad.txt" in warning
