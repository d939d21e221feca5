"""Keep the tokens and passwords of a command line out of all that we write or print."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

MASK = "***"

# A name ends in one of these. `--tokenizer` and `--max_tokens` do not.
_SECRET = r"secret|pass(wd|phrase)|pwd|credentials?|auth(orization)?|cookie|dsn|webhook(.url)?"
_OWNERS = "access|account|api|auth|aws|bearer|bot|github|hf|hub|private|secret|session|wandb"
_SURELY = re.compile(
    rf"(?i)(.*[_.-])?({_SECRET})|.*(password|({_OWNERS})[_.-]?(token|key))|-*(token|(db.)?pass)"
)
# But `--cls_token mean` and `--sort_key loss` are settings, so here the value must look random.
_PERHAPS = re.compile(r"(?i)(.*[_.-])?(token|key|key.id|pass|pat|sig|signature)")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{12,}|\S{24,}")
_WORDS = re.compile(r"(([A-Za-z][a-z]{0,11}|[A-Z]{1,8})?\d{0,4}([_./-]|$)){2,}")
_NO_SECRET = re.compile(r"(?i)[\d.]{0,3}|true|false|none|null")

# `--name value`, `name=value` and `"name": "value"`, inside a shell's command, a URL or JSON.
_PAIR = re.compile(
    r"""(?<![\w.-])(?=(?P<name>-[\w.-]+(?=\s+[^\s-])|[\w.-]+(?=["']?[=:]))["']?(?:[=:]\s*|\s+)"""
    r"""(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?:Bearer )?(?P<bare>[^\s&;"',}]+)))"""
)
_IN_URL = re.compile(r"://(?:[^\s/:@]*:(?P<password>[^\s/]+)|(?P<user>[^\s/:@]{12,}))@")
_KNOWN_TOKEN = re.compile(r"\b(hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|sk-[\w-]{20,})")
# A shorter text would be found by chance in other words.
_SHORTEST_ALONE = 8


def masked_command(words: Sequence[str]) -> list[str]:
    """Two commands that differ only in their secrets come out alike."""
    return [
        _mask_of_value(before, word) or _masked_word(word)
        for before, word in pairwise(["", *words])
    ]


def masked(text: str, command: Sequence[str]) -> str:
    """`text` without the secrets of `command`, which a script may have printed."""
    found = {word[start:end] for word in command for start, end, _ in _secrets_in(word)}
    found |= {b for a, b in pairwise(command) if _mask_of_value(a, b)}
    for secret in sorted(found, key=len, reverse=True):
        edge = "" if len(secret) >= _SHORTEST_ALONE else r"\w"
        pattern = rf"(?<!{edge}){re.escape(secret)}(?!{edge})" if edge else re.escape(secret)
        text = re.sub(pattern, MASK, text)
    return text


def _mask_of(name: str, value: str) -> str | None:
    """None if the value is no secret."""
    if _NO_SECRET.fullmatch(value):
        return None
    if _SURELY.fullmatch(name):
        return MASK
    if not (_PERHAPS.fullmatch(name) and _RANDOM.fullmatch(value)) or _WORDS.fullmatch(value):
        return None
    # A key may also choose the data, and then two commands must not pass for one.
    may_be_a_setting = name.lower().endswith("key") and not _KNOWN_TOKEN.match(value)
    return MASK + hashlib.sha256(ascii(value).encode()).hexdigest()[:4] * may_be_a_setting


def _mask_of_value(option: str, word: str) -> str | None:
    is_value = re.fullmatch(r"-[\w.-]+", option) and not word.startswith("-")
    return _mask_of(option, word) if is_value else None


def _secrets_in(word: str) -> Iterator[tuple[int, int, str]]:
    """Where each begins and ends, and its mask."""
    option, _, value = word.partition("=")
    if re.fullmatch(r"-[\w.-]+", option) and (mask := _mask_of(option, value)):
        yield len(option) + 1, len(word), mask
        return
    for pair in _PAIR.finditer(word):
        if pair.lastgroup and (mask := _mask_of(pair["name"], pair[pair.lastgroup])):
            yield *pair.span(pair.lastgroup), mask
    yield from ((*url.span(url.lastgroup or 0), MASK) for url in _IN_URL.finditer(word))
    yield from ((*token.span(), MASK) for token in _KNOWN_TOKEN.finditer(word))


def _masked_word(word: str) -> str:
    parts, done = [], 0
    for start, end, mask in sorted(_secrets_in(word)):
        if start >= done:
            parts += [word[done:start], mask]
        done = max(done, end)
    return "".join([*parts, word[done:]])
