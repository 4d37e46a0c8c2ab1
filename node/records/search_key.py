"""Matching a part of a name or an ID, whatever its case, accents and spaces."""

import unicodedata

# Letters that Unicode does not split into a base and an accent, and marks that people leave out.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys("'’`\u02bc", "")
    | dict.fromkeys("^=,", " ")
)
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})


def spellings(text: str) -> list[str]:
    """Müller gives "muller" and "mueller", since a hospital's systems write it either way."""
    lower = unicodedata.normalize("NFKC", text).casefold()
    return list(dict.fromkeys([_plain(lower), _plain(lower.translate(_SPELT_OUT))]))


def search_key(patient_name: str, patient_id: str, accession_number: str) -> str:
    """Every spelling of what identifies a study. A word is found if one of its own spellings is in here."""
    names = spellings(patient_name)
    # Chinese, Japanese and Korean names are typed without a space.
    names += [name.replace(" ", "") for name in names if not name.isascii()]
    return " ".join([*names, *spellings(patient_id), *spellings(accession_number)])


def _plain(lower: str) -> str:
    letters = (each for each in unicodedata.normalize("NFD", lower) if not unicodedata.combining(each))
    return " ".join(unicodedata.normalize("NFC", "".join(letters)).translate(_PLAIN).split())
