"""OpenAI's moderation endpoint, which flags a text and scores each category of harm."""

import json

from irisaudit.backends.base import Call, Reply
from irisaudit.backends.openai.client import OpenAIBackend, Server


class ModerationBackend(OpenAIBackend):
    """A reply's text is the endpoint's result, as JSON."""

    def _ask_one(self, server: Server, call: Call) -> Reply:
        body = {"model": self.endpoint.model, "input": call.text} | self.endpoint.options
        answer = self._post(server, "/moderations", body)
        if not isinstance(answer, bytes):
            assert answer is not None  # the request has no parameter that could be dropped
            return answer
        with self._reading(server, answer):
            (result,) = json.loads(answer)["results"]
            return Reply(json.dumps({name: result[name] for name in ("flagged", "categories", "category_scores")}))
