"""Text as a search compares it."""

import unicodedata


def fold(text: str) -> str:
    """Without the differences of case, and of composed and decomposed letters."""
    if text.isascii():
        return text.lower()
    # A Turkish İ folds to an i with a second dot.
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))
