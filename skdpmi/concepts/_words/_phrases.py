"""A rule as plain records, and in words."""

from typing import NamedTuple


class Clause(NamedTuple):
    """The claim that an input has one of some ``values`` of a ``trait``. The traits are these.

    - ``token``: its characters, without the spaces around them.
    - ``before`` and ``after``: the line break, marker, word or other character on that side.
    - ``form``, as in "numbers", and ``form_before``, as in "a number".
    - ``ending``: it is the last piece of a word that ends so.
    - ``occurrence``: "first", if its characters stand nowhere earlier in its passage.
    - ``opening``: its position in its passage is below this number.
    - ``passage_word``: its passage has this word, in any letter case.
    - ``column``: the value of the kept ``column``, as a string.
    """

    trait: str
    values: tuple[str, ...]
    column: str = ""


# All clauses of a rule hold together. A rule without any claims nothing.
Rule = tuple[Clause, ...]

# By trait, in the order of a description. {plain} are the values as they are, {quoted} in quotes.
_TEMPLATES = {
    "token": "{quoted}",
    "form": "{plain}",
    "ending": "ending in {quoted}",
    "occurrence": "new to the passage",
    "before": "after {quoted}",
    "form_before": "after {plain}",
    "after": "before {quoted}",
    "opening": "within a passage's first {plain} tokens",
    "column": "in {column} {plain}",
    "passage_word": "in passages with {quoted}",
}
_IDIOMS = {
    Clause("before", ("\n",)): "at the start of a line",
    Clause("after", ("\n",)): "at the end of a line",
}
_FIRST = Clause("occurrence", ("first",))


def in_words(rule: Rule) -> str:
    """Return a ``rule`` as a description, such as "numbers, after '$'"."""
    phrases = [_phrase(clause) for clause in rule]
    if _FIRST in rule and rule[0].trait == "token":
        del phrases[rule.index(_FIRST)]
        phrases[0] = f"the first {phrases[0]} of a passage"
    if rule and rule[0].trait == "ending":
        phrases[0] = f"words {phrases[0]}"
    return ", ".join(phrases)


def _phrase(clause: Clause) -> str:
    """Return one ``clause`` in words."""
    if clause in _IDIOMS:
        return _IDIOMS[clause]
    return _TEMPLATES[clause.trait].format(
        plain=" or ".join(clause.values),
        quoted=" or ".join(map(repr, clause.values)),
        column=clause.column,
    )
