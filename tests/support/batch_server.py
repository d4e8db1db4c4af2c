"""OpenAI's Files and Batches endpoints on loopback, as its client library describes them."""

import email
import json

from tests.support.model_server import Handler, ModelServer, completion, prompt_of


class BatchServer(ModelServer):
    """A batch is answered when it is next looked at, unless `is_held`. `spoil` may change its lines and its state."""

    def __init__(self, answer):
        super().__init__(answer, handler=_Handler)
        self.files, self.batches, self.deleted = {}, {}, set()
        self.is_held, self.spoil, self.loses_answer = False, lambda batch, lines: lines, False

    @property
    def batched(self):
        """Each batch's requests."""
        return [list(map(json.loads, self.files[one["input_file_id"]].splitlines())) for one in self.batches.values()]

    def keep(self, content):
        self.files[id := f"file-{len(self.files)}"] = content
        return id

    def work_on(self, batch):
        lines = []
        for request in map(json.loads, self.files[batch["input_file_id"]].splitlines()):
            answer = self.answer(prompt_of(request["body"]), request["body"])
            status, body, *_ = completion(answer) if isinstance(answer, str) else answer
            lines.append(
                {"custom_id": request["custom_id"], "response": {"status_code": status, "body": body}, "error": None}
            )
        batch["status"] = "completed"
        lines = self.spoil(batch, lines[::-1])
        for name, is_good in (("output_file_id", True), ("error_file_id", False)):
            if own := [line for line in lines if ((line["response"] or {}).get("status_code") == 200) == is_good]:
                batch[name] = self.keep("\n".join(map(json.dumps, own)).encode())


class _Handler(Handler):
    def do_POST(self):
        if not self.path.startswith(("/v1/files", "/v1/batches")):
            return super().do_POST()
        server, body = self.server, self.rfile.read(int(self.headers["content-length"] or 0))
        if self.path == "/v1/files":
            form = email.message_from_bytes(f"Content-Type: {self.headers['content-type']}\n\n".encode() + body)
            (content,) = [part.get_payload(decode=True) for part in form.walk() if part.get_filename()]
            return self._send(200, {"id": server.keep(content)})
        if self.path.endswith("/cancel"):
            server.batches[self.path.split("/")[3]]["status"] = "cancelled"
            return self._send(200, {})
        server.batches[id] = json.loads(body) | {"id": (id := f"batch-{len(server.batches)}"), "status": "validating"}
        return self._send(*((502, {}) if server.loses_answer else (200, server.batches[id])))

    def do_DELETE(self):
        self.server.deleted.add(self.path.rpartition("/")[2])
        self._send(200, {"deleted": True})

    def do_GET(self):
        server, (_, _, kind, id, *_) = self.server, [*self.path.partition("?")[0].split("/"), ""]
        if kind == "files":
            return self._send(*((404, {}) if id in server.deleted else (200, server.files[id])))
        if not id:
            return self._send(200, {"data": list(server.batches.values()), "has_more": False})
        if (batch := server.batches.get(id)) and batch["status"] == "validating" and not server.is_held:
            server.work_on(batch)
        return self._send(200 if batch else 404, batch or {})
