"""Text that begins as HTML does."""

import re

from .failures import ERROR_WORDS

_TITLE = re.compile(r"(?i)<title[^>]{0,99}>\s*([^<]{1,100})<")
_TURNED_AWAY = re.compile(
    r"(?i)\A(?:error\b|[345]\d\d(?::|\s*\Z| (?-i:[A-Z])))|error\s*\Z|just a moment|quota exceeded"
    r"|welcome to nginx|file deleted|virus scan|attention required|\b(?:sign|log)-?in\b"
)
_OF_A_RUN = re.compile(r"(?i)\b(?:task|episode|transcript|trajectory|run)s?\b")
_MARKDOWN = re.compile(r"(?s)<(?:div|h[12]|br|a|p|center)\b(?!.*</(?:html|body)>).*\n(?:#+ |\*\*)\w")


def is_markdown(text: str) -> bool:
    return bool(_MARKDOWN.match(text))


def is_from_a_server(text: str) -> bool:
    """A report or a transcript may be a web page, but not one with such a title."""
    title = found[1] if (found := _TITLE.search(text)) else ""
    is_refusal = bool(_TURNED_AWAY.search(title) or ERROR_WORDS.search(title)) and not _OF_A_RUN.search(title)
    # These name the path that was asked for.
    is_refusal |= title.startswith("Page not found") or title.endswith("· GitHub")
    return is_refusal or title.startswith(("Directory listing for /", "Index of /"))
