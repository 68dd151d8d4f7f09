"""What a word is. The rules are data, so that polars here and TensorFlow in the graph apply the same ones.

Patterns keep to the syntax that Rust's regex and RE2 read alike.
"""

import unicodedata
from functools import cache

import polars as pl

LONGEST_WORD = 40

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces mark where their words, or their stems, end.
_UNSPACED = (
    r"[\x{0E00}-\x{0EFF}\x{1000}-\x{109F}\x{1780}-\x{17FF}\x{3005}\x{3040}-\x{30FF}\x{3400}-\x{9FFF}"
    r"\x{AC00}-\x{D7A3}\x{20000}-\x{323AF}]"
)
# Historic scripts and Unicode's newest letters, which the two engines' tables do not both know.
_DISPUTED = r"[\x{0897}\x{1C89}\x{1C8A}\x{A7CB}-\x{A7DC}\x{10000}-\x{1FFFF}]"

Rules = tuple[tuple[str, str], ...]

TAG = r"</?[A-Za-z][A-Za-z0-9:-]*(?:[ \t\r\n][^<>]*)?/?>|<![^<>]*>"
MARKUP_RULES: Rules = (
    (TAG, " "),
    (r"&([A-Za-z])(?:acute|grave|uml|circ|tilde|cedil|ring|slash);", r"\1"),
    (r"&(?:amp;)*(?:#[0-9A-Za-z]+|[A-Za-z][0-9A-Za-z]+);", " "),
)
WORD_RULES: Rules = (
    (rf"[^\pL\pM\p{{Nd}} ]+|{_DISPUTED}", " "),
    # A run "abc" of an unspaced script becomes "a ab bc c".
    (f"({_UNSPACED}+)", r" \1 "),
    (f"({_UNSPACED})", r"\1 \1"),
    (f"[^ ]{{{LONGEST_WORD + 1},}}", " "),
)

# Accents, the soft hyphen, joiners and variation selectors: a word is the same without them.
_SILENT = dict.fromkeys([*range(0x300, 0x370), 0xAD, 0x200C, 0x200D, *range(0xFE00, 0xFE10)])


@cache
def folding() -> dict[str, str]:
    """The characters that change when case, accents and width are dropped, in code point order."""
    changes = {}
    for character in map(chr, range(0x10000)):
        if character.isalnum() or ord(character) in _SILENT:
            bare = unicodedata.normalize("NFKD", character).casefold().translate(_SILENT)
            if (folded := unicodedata.normalize("NFC", bare)) != character:
                changes[character] = folded
    return changes


def strip_markup(texts: pl.Series) -> pl.Series:
    return _rewrite(texts, MARKUP_RULES)


def fold(texts: pl.Series) -> pl.Series:
    return texts.str.replace_many(folding())


def split_words(texts: pl.Series) -> pl.Series:
    """The list of words in each text without markup."""
    return _rewrite(fold(texts), WORD_RULES).str.extract_all("[^ ]+")


def tokenize(texts: pl.Series) -> pl.Series:
    """The list of words in each text.

    >>> tokenize(pl.Series(["The SM57<br/>caf&eacute; Ünïcode"])).to_list()
    [['the', 'sm57', 'cafe', 'unicode']]
    """
    return split_words(strip_markup(texts.fill_null("")))


def _rewrite(texts: pl.Series, rules: Rules) -> pl.Series:
    for pattern, replacement in rules:
        texts = texts.str.replace_all(pattern, replacement.replace(r"\1", "${1}"))
    return texts
