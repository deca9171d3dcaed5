"""Under a role that names no kind of artifact, a refusal takes content that leaves no doubt."""

import posixpath
import re

from provenance.artifacts import stand_ins

from .files import File
from .kinds import is_text

# Unlike `.arrow` or `.gif`, their endings are not given to other binary formats.
_ALWAYS_SIGNED = ("zip", "hdf5", "parquet", "mp4", "matroska", "avi")
_NO_PAGE = ("txt", "log", "csv", "tsv", "yaml", "yml", "toml", "jinja")
_KEEPS_A_PAGE = "err|fail|page|html|response|template|obs"


def is_out_of_place(file: File, has_binary_ending: bool) -> bool:
    """Also under a role such as `transcript_en`."""
    what, ending = file.inspection.looks_like, posixpath.splitext(file.base_name)[1][1:]
    if has_binary_ending or ending == "bin":
        # Under these endings, zeros or nothing may be honest data that is no model.
        is_model = ending not in ("bin", "pb") or re.search("model|weights|checkpoint", file.role)
        is_void = what == stand_ins.ZEROS or file.inspection.format == "empty"
        return bool(is_model) if is_void else file.inspection.is_stand_in
    # A manifest's list of transcripts gives them roles such as `ep1_txt`.
    if what == stand_ins.SERVER_PAGE and ending in _NO_PAGE and not re.search(_KEEPS_A_PAGE, file.role):
        return True
    is_void = what in (stand_ins.ZEROS, stand_ins.SERVER_PAGE, stand_ins.WEB_PAGE)
    is_void |= what == stand_ins.ERROR and not re.search("err|fail|log", file.role)
    is_video = ending in ("ts", "mts") and "video" in file.role
    return is_void and (is_video or is_text(file.role)) and not file.is_own_page


def is_plainly_not(file: File, promised: str, is_a_medium: bool) -> bool:
    found = file.inspection
    if promised == "json":  # It may well be empty, or record an error.
        return found.is_stand_in and found.looks_like != stand_ins.ERROR
    is_unknown = not (is_a_medium or found.looks_like or found.log_of) and promised in _ALWAYS_SIGNED
    is_void = found.format == "empty" or is_unknown
    return found.is_stand_in or (is_void and not file.base_name.endswith(".eval"))
