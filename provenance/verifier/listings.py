"""Whether a binding to a folder's listing means the folder, or only the list."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from provenance.formats.generic import SHA256SUMS
from provenance.model.records import Binding, Run

_NAMES_A_LIST = re.compile(
    r"(?<![a-z])(sha256(sums?)?|checksums?|sums|hashes|digests|listing|manifest)(?![a-z])"
    r"|\.(txt|sum|lst)$",
    re.I,
)
# No folder is called this. One may well be `checksums`, or `output.txt` as Spark writes it.
_CHECKSUM_FILE = re.compile(
    r"(?:CHECKSUMS?|(?i:sha256sums)(?:\.\w+)?|(?i:\.(?:sha|sha256|sha256sums?|sums?)|(?:sums?|sha256|hashes)\.txt))$"
)
_SPEAKS_OF_DIGESTS = re.compile(
    r"(?i)sha256|checksum|(?<![a-z])(?:sums?|hash(?:es)?|digests?)(?![a-z])|(?:^|\.)(?:manifest|lock)$"
)


def is_meant_as_a_list(binding: Binding, size: int) -> bool:
    """A folder has the digest of its listing, and a manifest seldom says which of the two it means."""
    if (path := binding.path or "").endswith("/"):
        return False
    name = path.rpartition("/")[2]
    if name and not re.search(r"\.(?:sha\d+|md5|[a-z]+)$", name, re.IGNORECASE):
        # A role such as reset_manifest may be a folder, and so may a path such as my-manifest-1.2.
        return binding.size == size or bool(_NAMES_A_LIST.fullmatch(name))
    is_folder = not {"tree", "dir", "folder"}.isdisjoint(binding.role.split("_"))
    last_word = re.sub(r"[_\d]+$", "", binding.role.replace("sha256", "sums")).rpartition("_")[2]
    return binding.size == size or (not is_folder and any(map(_NAMES_A_LIST.search, (last_word, name))))


def bound_only_as_files(runs: Iterable[Run]) -> set[str]:
    """Digests that these runs never mean as a folder, though another run may.

    To publish the checksums of a held-out set must not publish the set.
    """
    files: set[str] = set()
    others: set[str] = set()
    for run in runs:
        others.update(manifest.digest for manifest in run.manifests)
        for binding in run.bindings.values():
            (files if is_surely_a_file(binding, run) else others).add(binding.expected or "")
    return files - others


def is_surely_a_file(binding: Binding, run: Run) -> bool:
    if binding.kind != "file":
        return False
    if (not run.manifests or binding.role in run.own_roles) and binding.size is not None:
        return True
    name = (binding.path or "").rpartition("/")[2]
    # sha256sum hashes no folder, though someone may add one to its output.
    is_summed = {manifest.format for manifest in run.manifests} == {SHA256SUMS.name}
    return bool(_CHECKSUM_FILE.search(name) or (is_summed and _SPEAKS_OF_DIGESTS.search(name)))


def doubtful_folders(runs: Iterable[Run], folders: Mapping[str, object]) -> list[str]:
    """Warnings for what is handed over as a folder, though a manifest may have meant only its checksums."""
    return list(
        dict.fromkeys(
            f"{run.id} binds {binding.path}, which is named as a list but has the digest of a stored folder, "
            "so that folder's files are included. To bind only the list, name it SHA256SUMS or NAME.sha256."
            for run in runs
            for binding in run.bindings.values()
            if binding.kind == "file" and binding.expected in folders and not is_surely_a_file(binding, run)
            if any(
                words.search(posixpath.basename(binding.path or ""))
                for words in (_NAMES_A_LIST, _SPEAKS_OF_DIGESTS)
            )
        )
    )
