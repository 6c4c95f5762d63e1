"""Stands in for `vllm serve`: a token is a byte, and a worker process outlives a polite stop.

It appends what it was given to events.jsonl. The model's name chooses a misbehaviour.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODEL = sys.argv[2]
CONTEXT = 100
noting = threading.Lock()


def note(**event):
    with noting, Path("events.jsonl").open("a", encoding="utf-8") as events:
        events.write(json.dumps(event) + "\n")


def logprob(prompt, token):
    return {"filler": -9999.0, "logits": 12.0}.get(MODEL, -2 - (sum(prompt) + token) % 7 / 10)


def tokenize(body):
    if MODEL == "thinker" and "messages" in body:
        return 200, {"tokens": list(b"<think>\n")}
    text = body["prompt"] if "prompt" in body else "|".join(m["content"] for m in body["messages"])
    return 200, {"tokens": list(text.replace(" A", "\x01").replace(" B", "\x02").encode())}


def completions(body):
    prompts = [
        tokenize({"prompt": p})[1]["tokens"] if type(p) is str else p for p in body["prompt"]
    ]
    ids = [0] if MODEL == "old" else body["logprob_token_ids"]
    if len(ids) > 128:
        return 400, {"error": {"message": "Too many logprob_token_ids"}}
    if max(map(len, prompts)) >= CONTEXT:
        return 400, {"error": {"message": f"This model's maximum context length is {CONTEXT}"}}
    choices = [
        {
            "index": index,
            "prompt_token_ids": prompt if body.get("return_token_ids") else None,
            "logprobs": {"top_logprobs": [{f"token_id:{i}": logprob(prompt, i) for i in ids}]},
        }
        for index, prompt in enumerate(prompts)
    ]
    return 200, {"model": MODEL, "choices": choices[::-1]}


def chat(body):
    said = body["messages"][-1]["content"]
    if MODEL == "mistral" and "chat_template_kwargs" in body:
        return 400, {"error": {"message": "chat_template is not supported for Mistral tokenizers."}}
    if said == "ramble":
        return 200, {"choices": [{"message": {"content": "So far"}, "finish_reason": "length"}]}
    if said == "die":
        os._exit(7)
    if said == "linger":
        Handler.health = 503
    if said in ("linger", "hiccup"):
        return 500, {"error": {"message": "EngineCore encountered an issue"}}
    return 200, {"choices": [{"message": {"content": MODEL}, "finish_reason": "stop"}]}


class Handler(BaseHTTPRequestHandler):
    health = 200

    def do_GET(self):
        self.answer(self.health, {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note(path=self.path, body=body)
        routes = {
            "/tokenize": tokenize,
            "/v1/completions": completions,
            "/v1/chat/completions": chat,
        }
        self.answer(*routes[self.path](body))

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


if __name__ == "__main__":
    stubborn = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(120)"
    worker = subprocess.Popen([sys.executable, "-S", "-c", stubborn])
    note(pids=[os.getppid(), os.getpid(), worker.pid], port=sys.argv[-1])
    if MODEL == "broken":
        print("WARNING: you may later see OSError: too many open files")
        print("ValueError: no room for the cache", *["a line of traceback"] * 50, sep="\n")
        sys.exit("Engine core initialization failed")
    if MODEL == "indiscreet":
        sys.exit(f"50%\rDenied: {os.environ['HF_TOKEN']} {sys.argv}")
    if MODEL == "stuck":
        time.sleep(120)
    ThreadingHTTPServer.request_queue_size = 256
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
