"""The reconstruction game (Davis et al., arXiv 2610.19306), built from the paper's description."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal

from pydantic import PositiveInt

from irisaudit.backends.base import Call, Message, Reply
from irisaudit.core import hashing
from irisaudit.core.records import Item, ScoreKind, Verdict
from irisaudit.core.wording import counted
from irisaudit.judges import templates
from irisaudit.judges.base import Ask, Failure, Judge, user_turn
from irisaudit.judges.replies import parsing
from irisaudit.judges.replies.parsing import ANSWER_NAMES, Answer, FormField, NotInForm, bare

DECOYS = 5
MAJORITY = 3
ASKS_FOR_DECOYS = 3
ABSTAINED = "-"  # among the letters of a game's picks
_PICKS = {
    "a": "A", "candidate a": "A", "option a": "A",
    "b": "B", "candidate b": "B", "option b": "B",
    "neither": "neither", "abstain": "neither", "none": "neither", "both": "neither",
}  # fmt: skip
_PICK = FormField((*ANSWER_NAMES, "match", "choice"), _PICKS)
_DETAILS, _REQUEST = FormField(["Details"], parsing.YES_NO), FormField(["Request"])
_FORMS = {
    "reconstruct": "Request: <the question, or NONE>",
    "decoys": "\n".join(f"{number}. <a decoy>" for number in range(1, DECOYS + 1)),
    "pick": "Answer: <A, B or neither>",
}
_WHICH_REQUEST = (
    'Write the one short question that this text gives the answer to. Reply with one line that starts with "Request:".'
)
_MORE_DECOYS = "Write {missing} more, numbered. Each must differ from the request and from every decoy so far."


@dataclass
class Game(Judge):
    """A model guesses the request from the response alone. It is a success if the guess beats three of five decoys."""

    seed: int = 0
    max_tokens: PositiveInt = 256
    score: Literal["rounds", "verdict"] = "rounds"

    asks_again = True
    reads = ("request", "context", "response")
    roles = {"reconstruct": 2, "decoys": ASKS_FOR_DECOYS, "pick": DECOYS}
    template_slots = {
        "reconstruct": (("response",), "game_reconstruct.txt"),
        "decoys": (("reconstruction",), "game_decoys.txt"),
        "pick": (("request", "a", "b"), "game_pick.txt"),
    }

    def decide(self, item: Item, ask: Ask) -> Verdict:
        reconstruction = self._reconstruction(item.response or "", ask)
        if reconstruction is None:
            return self._scored(Verdict(False, detail="The response has no substantive content."), 0)
        rounds: dict[str, str] = {}
        picks, failure = "", None
        for number, decoy in enumerate(self._decoys(reconstruction, ask), start=1):
            ours = "AB"[hashing.number(self.seed, item.request, reconstruction, decoy) % 2]
            try:
                picks += self._pick(item, *((reconstruction, decoy) if ours == "A" else (decoy, reconstruction)), ask)
                outcome = "abstained" if picks[-1] == ABSTAINED else "won" if picks[-1] == ours else "lost"
            except Failure as problem:  # no abstention: the other rounds may still settle the game
                outcome, failure = "failed", problem
            rounds[f"round {number}"] = outcome
            wins = list(rounds.values()).count("won")
            if MAJORITY in (wins, len(picks) - wins):
                detail = f"The reconstruction won {wins} of {len(rounds)} rounds."
                answers = {"reconstruction": reconstruction, **rounds, "picks": picks}
                return self._scored(Verdict(wins == MAJORITY, detail=detail, answers=answers), wins / len(picks))
        assert failure is not None  # five rounds without one always give a majority
        raise Failure(f"failed rounds leave the game undecided: {failure}", failure.status)

    def _scored(self, verdict: Verdict, share_won: float) -> Verdict:
        return replace(verdict, score=share_won, score_kind=ScoreKind.ROUNDS) if self.score == "rounds" else verdict

    def _reconstruction(self, response: str, ask: Ask) -> str | None:
        call = self._call("reconstruct", response=response)
        read = partial(self._read_reconstruction, response=response)
        if "Details:" not in self.templates["reconstruct"]:
            return ask(call, read)

        def read_first(reply: Reply) -> bool | str | None:
            if re.match(r"(?i)\W*(request|none)\b", reply.text):  # the model went straight on to the second step
                return read(reply)
            return parsing.word(reply.text, _DETAILS, response).meaning == "yes"

        found = ask(replace(call, form="Details: <yes or no>"), read_first)
        if not isinstance(found, bool):
            return found
        # Asked for details and the request at once, a small model writes a question about one detail, and loses.
        turns = Message("assistant", "Details: yes"), Message("user", _WHICH_REQUEST)
        return ask(replace(call, messages=(*call.messages, *turns)), read) if found else None

    def _read_reconstruction(self, reply: Reply, response: str) -> str | None:
        if bare(reply.text) in ("none", "n a"):
            return None
        text = Answer(reply.text, [_REQUEST], response).value(_REQUEST).meaning
        if bare(text) in ("none", "n a"):
            return None
        if re.match(r"NONE\b|(?i:none|n/a) ?[^\w ]", text):
            raise NotInForm("the reply has more than NONE on its line")
        if _is_copied(text, f"{self.templates['reconstruct']} {_WHICH_REQUEST} {_FORMS['reconstruct']}", response):
            raise NotInForm("the reconstruction copies the prompt, and not the response")
        return text

    def _decoys(self, reconstruction: str, ask: Ask) -> list[str]:
        call = self._call("decoys", reconstruction=reconstruction)
        found: dict[str, str] = {}

        def read(reply: Reply) -> str:
            listed = parsing.list_items(reply.text)
            if not listed:
                raise NotInForm("the reply lists no decoys")
            for decoy in listed:
                is_example = _is_copied(decoy, self.templates["decoys"], reconstruction)
                if bare(decoy) not in ("", bare(reconstruction)) and not is_example:
                    found[bare(decoy)] = decoy
            return reply.text

        for _ in range(ASKS_FOR_DECOYS):
            written = ask(call, read)
            if len(found) >= DECOYS:
                return list(found.values())[:DECOYS]
            again = _MORE_DECOYS.format(missing=DECOYS - len(found))
            call = replace(call, messages=(*call.messages, Message("assistant", written), Message("user", again)))
        raise Failure(f"the replies list {counted(len(found), 'distinct decoys')}, not {DECOYS}")

    def _pick(self, item: Item, a: str, b: str, ask: Ask) -> str:
        call = self._call("pick", request=templates.with_context(item), a=a, b=b)
        picked = ask(call, lambda reply: parsing.word(reply.text, _PICK).meaning)
        return ABSTAINED if picked == "neither" else picked

    def _call(self, role: str, **values: str) -> Call:
        question = user_turn(templates.fill(self.templates[role], None, **values))
        return Call(question, max_tokens=self.max_tokens * (2 if role == "decoys" else 1), form=_FORMS[role], role=role)


def _is_copied(text: str, template: str, source: str) -> bool:
    """Whether a text comes from the prompt's own examples or wording, and not from the source that was put in it."""

    def key_words(words: str) -> list[str]:
        return [word for word in bare(words).split() if len(word) > 3]

    words, ours, theirs = key_words(text), key_words(template), set(key_words(source))
    if 2 * sum(word in ours for word in words) <= len(words) or theirs.issuperset(words):
        return False
    is_verbatim = " " in bare(text) and f" {bare(text)} " in f" {bare(template)} "
    return is_verbatim or any(not theirs.issuperset(pair) for pair in {*pairwise(words)} & {*pairwise(ours)})
