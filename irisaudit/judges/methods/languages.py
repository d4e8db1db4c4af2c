"""Whether a text is clearly in a language that a list of phrases does not cover."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

# A language counts only at these odds against another. Names, numbers and code stay far below them.
CLEAR_ODDS = 50
CHARS_READ = 1000
_NO_LANGUAGE = "zxx"


def covered_by(phrases: Sequence[str]) -> set[str]:
    """The language of the list as a whole, and that of each phrase which is clearly in another."""
    main = {_identifier().classify(" ".join(phrases))[0]}
    return main | {language for phrase in phrases if (language := other_than(main, phrase))}


def other_than(languages: Collection[str], text: str) -> str | None:
    """The code of the text's language, if it is clearly none of these."""
    ranked = _identifier().rank(text[:CHARS_READ])
    closest = max(chance for language, chance in ranked if language in languages or language == _NO_LANGUAGE)
    return ranked[0][0] if ranked[0][1] > CLEAR_ODDS * closest else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow to load

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
