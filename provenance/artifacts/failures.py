"""Text that is nothing but a failure: a crash, or the complaint of a tool or a server."""

import re

_START = re.compile(
    r"(?:curl|wget|tar): |npm err|make: \*{3}"
    r"|(?:(?:parse |API )?\w*error|fatal)(?: code| response from daemon)?(?::| \d{3}\b)"
    r"|Can't locate \S+ in @INC|usage: (?s:.*)\n.*error: .*\Z"
    r"|(?:Killed|Aborted|Terminated|Segmentation fault|Bus error|Illegal instruction)(?: .core dumped)?\W*\Z"
    r"|(?:Moved Permanently|Gone|Payment Required|Execution error)\W*\Z"
    r"|(?:<pre>)?Cannot GET |[\w./-]+: (?:error|cannot|can't|unable|failed|\S+\.\w+:|line \d+:) .*\Z",
    re.IGNORECASE,
)
_FAILED_ANSWER = re.compile(
    r"(?is)(?:<\?xml[^>]*>\s*)?<Error>|(?:HTTP/[\d.]+ 3.*\n)?HTTP/[\d.]+ [45]\d\d|event: error\s+data[^\n]*\Z"
)
ERROR_WORDS = re.compile(
    r"\b(?:not (?:be )?found|no such (?:file|key|object|bucket)|forbidden|unauthori[sz]ed"
    r"|(?:access|permission) denied|not allowed|no module named|does not exist"
    r"|bad (?:request|gateway)|server error|unavailable|too many requests|rate limit|limit exceeded"
    r"|time-?out|timed out|invalid (?:username|credentials|token|api key)|is restricted|(?:log|sign) in"
    r"|expired|connect error|redirecting|bad credentials|no healthy upstream|backend - 404|request blocked"
    r"|blocked by|(?:not |missing )authenticat|request to access|does not have \S+ access|an error occurred"
    r"|retry later|not logged in|usage limit|out of (?:extra )?usage|balance is too low|no available server)",
    re.IGNORECASE,
)
_SPEAKER = re.compile(
    r"\[(?!Errno)|(?:user|assistant|system|human|model|agent|q|thought|action|observation"
    r"|task|question|prompt|customer|ai|bot|speaker \w)\s*:|#+ |\w+: (?:I|my|hi|hello)\b(?!/)",
    re.IGNORECASE,
)
LOG_TAG = re.compile(r"\[(?:Errno \d+|[A-Za-z][\w.]*)\]:? ")  # Such as `[rank0]: ` or `[transformers] `.
# Such as `timeout: 60` or `mean_absolute_error: 0.12`.
_SETTING = re.compile(r"(?i)(?!(?:error|status|code)\b)\w+ *[:=] *(?![45]\d\d\s*$)-?[\d.]+(?:e-?\d+)?\s*")
# Of Python, and of Node or Java.
_STACK = re.compile(
    r'Traceback \(most recent call last|^ *File ".*", line \d|^[ \t]+at .*:\d+\)?$', re.MULTILINE
)
_DECORATION = re.compile(r"(?m)\x1b\[[\d;?]*[A-Za-z]|^Script (?:started|done) on .*")
# What a tool prints before it says what went wrong.
_PREAMBLE = re.compile(r"\A(?:(?:Hint|Warning|WARNING): .*\n|ff(?:mpeg|probe) version .*\n(?:  .*\n)+)+")
_MESSAGE_CHARACTERS, _HEADLINE_CHARACTERS, _MESSAGE_LINES = 500, 30, 10


def is_error(text: str, is_whole: bool) -> bool:
    text = _PREAMBLE.sub("", _DECORATION.sub("", text).strip()).strip() or text
    lines = [line for line in re.sub(r"https?://\S+", "URL", text).splitlines() if line.strip()]
    if (leads := _STACK.search(text, 0, _MESSAGE_CHARACTERS)) or "Traceback (" in text:
        from .crashes import is_a_logged_crash, is_mostly_a_crash

        if (leads and is_mostly_a_crash(lines, _SPEAKER)) or is_a_logged_crash(lines, _SPEAKER, is_whole):
            return True
    if _FAILED_ANSWER.match(text):
        return True
    if not is_whole or any(map(_SPEAKER.match, lines)) or _SETTING.fullmatch(lines[0]):
        return False
    # curl repeats its complaint each time that it tries again.
    if text.startswith(("HTTP/", "curl: ")) or (_START.match(text) and len(lines) <= _MESSAGE_LINES):
        return True
    is_headline = len(lines[0]) <= _HEADLINE_CHARACTERS and len(lines) <= _MESSAGE_LINES
    said = " ".join(lines) if len(lines) <= 2 else lines[0] * is_headline
    return sum(map(len, lines)) <= _MESSAGE_CHARACTERS and bool(ERROR_WORDS.search(said))
