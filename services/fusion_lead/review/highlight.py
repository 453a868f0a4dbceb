"""Syntax colours for a run of lines."""

from functools import lru_cache, partial

from markupsafe import Markup, escape
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from fusion_contracts.text import printable

_LONGEST = 400  # a lexer's patterns can take very long over a minified line
_CLASSES = {
    "c": [token.Comment],
    "s": [token.String],
    "m": [token.Number],
    "k": [token.Keyword, token.Operator.Word, token.Name.Tag],
    "f": [token.Name.Function, token.Name.Class, token.Name.Decorator, token.Generic.Heading, token.Generic.Subheading],
}
_lexer = lru_cache(maxsize=512)(find_lexer_class_for_filename)


def highlight(path: str, lines: list[str]) -> tuple[Markup, ...]:
    """Each line as HTML, whose text is exactly the line's, with control codes spelled out."""
    return _highlight(_lexer(path), tuple(map(printable, lines)))


@lru_cache(maxsize=512)
def _highlight(lexer: type[Lexer] | None, lines: tuple[str, ...]) -> tuple[Markup, ...]:
    if lexer is None:
        return tuple(map(escape, lines))
    source = "".join((line if len(line) <= _LONGEST else "") + "\n" for line in lines)
    html, text = [""], [""]
    for _, kind, value in lexer().get_tokens_unprocessed(source):
        name = _class_of(kind)
        for index, part in enumerate(value.split("\n")):
            if index:
                html.append("")
                text.append("")
            text[-1] += part
            html[-1] += f'<span class="{name}">{escape(part)}</span>' if name and part else str(escape(part))
    # A reviewer must see the code itself, even where a lexer drops or repeats some of it.
    return tuple(
        Markup(html[index]) if text[index : index + 1] == [line] else escape(line) for index, line in enumerate(lines)
    )


@lru_cache(maxsize=512)
def _class_of(kind: "token._TokenType") -> str:
    within = partial(token.is_token_subtype, kind)
    return next((name for name, families in _CLASSES.items() if any(map(within, families))), "")
