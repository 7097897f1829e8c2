"""A formula's text as tokens, and errors that point at one."""

from __future__ import annotations

import re
from typing import NamedTuple

from pdlogit.errors import GlmError

MAX_NESTING = 50  # Each bracket costs the parser several calls of its stack.

QUOTED = re.compile(r"""`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"(?P<quoted>{QUOTED.pattern})"
    rf"|(?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?L?(?!{_LETTER}))"
    rf"|(?P<name>{_LETTER}+)|(?P<symbol>%in%|%/%|%%|\*\*|//|\|\||[=!<>]=|\S)",
    re.DOTALL,
)
_CLOSES = {"(": ")", "[": "]"}


class Token(NamedTuple):
    kind: str  # "quoted", "number", "name", "symbol", or "end" after the last.
    text: str
    start: int


def error_at(text: str, at: int, message: str) -> GlmError:
    """An error that points at a place in the formula."""
    start = max(0, at - 50)
    excerpt = re.sub(r"\s", " ", text[start : at + 30])
    return GlmError(f"{message}\n\n    {excerpt}\n    {' ' * (at - start)}^")


class Tokens:
    """A reader's place among the tokens. Their brackets and quotes are known to pair."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.all = [Token(m.lastgroup or "", m[0], m.start()) for m in _TOKEN.finditer(text)]
        self._check_pairs()
        self.all.append(Token("end", "", len(text.rstrip())))
        self.place, self.next = 0, self.all[0]
        self.end = 0  # Of the last token that was taken.

    def _check_pairs(self) -> None:
        opened: list[Token] = []
        for token in self.all:
            if token.text in _CLOSES:
                opened.append(token)
                if len(opened) > MAX_NESTING:
                    raise self.error(f"Brackets may nest {MAX_NESTING} deep. Remove some.", token)
            elif opened and token.text == _CLOSES[opened[-1].text]:
                opened.pop()
            elif token.kind == "symbol" and token.text in ")]`'\"\\{}":
                hint = "Put it inside I(...)." if token.text in "{}" else "Pair it, or remove it."
                raise self.error(f"This {token.text} is out of place. {hint}", token)
        if opened:
            raise self.error("This bracket is never closed. Close it, or remove it.", opened[-1])

    def take(self) -> Token:
        token = self.next
        if token.kind != "end":
            self.place += 1
            self.next, self.end = self.all[self.place], token.start + len(token.text)
        return token

    def takes(self, *texts: str) -> bool:
        """Take the next token if it is one of these."""
        if is_there := self.next.text in texts:
            self.take()
        return is_there

    @property
    def after_next(self) -> Token:
        return self.all[min(self.place + 1, len(self.all) - 1)]

    def error(self, message: str, token: Token | None = None) -> GlmError:
        return error_at(self.text, (token or self.next).start, message)
