"""`skillrack ask` against the ways of real OpenAI-compatible endpoints: limits, errors, Azure and reasoning models."""

import email.utils
import json
import time
from http.server import BaseHTTPRequestHandler

import pytest

from harness import free_port
from servers import http_server

KEY = "dummy-model-key-0001"
CALL = {"tool_calls": [{"function": {"name": "tide", "arguments": "{}"}}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        status, headers, reply = self.server.replies.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def completion(message, finish_reason="stop"):
    return 200, {}, {"choices": [{"message": message, "finish_reason": finish_reason}]}


def failure(status, message, headers=None, **details):
    return status, headers or {}, {"error": {"message": message, **details}}


GOOD = [completion(CALL, "tool_calls"), completion({"content": "It is high."})]


@pytest.fixture
def endpoint(home):
    """A server whose `ask` runs the command against the replies that it is given."""
    home.skill("tide", "def run(): return 'high'", description="Tide level.", tags=["read_only"])
    with http_server(Handler) as server:

        def ask(*replies, path="/v1", key=KEY, port=server.server_port):
            server.replies, server.requests = list(replies), []
            home.env["MODEL_KEY"] = key
            home.config(ask={"url": f"http://127.0.0.1:{port}{path}", "model": "tiny", "key": "env:MODEL_KEY"})
            done = home.cli("ask", "tide level")
            assert server.replies == []
            return done

        server.ask = ask
        yield server


def test_a_rate_limit_is_waited_out_a_few_times(endpoint):
    limited = failure(429, "Slow down.", {"Retry-After": "0"})
    assert endpoint.ask(limited, failure(429, "Slow down."), *GOOD).stdout == "It is high.\n"
    assert "429 Too Many Requests: Slow down. Going by rules." in endpoint.ask(*[limited] * 4).stderr


def test_a_wait_past_the_timeout_and_an_exhausted_quota_are_not_retried(endpoint):
    for retry_after in ("600", email.utils.formatdate(time.time() + 600, usegmt=True)):
        assert "would pass ask.timeout" in endpoint.ask(failure(429, "Later.", {"Retry-After": retry_after})).stderr
    done = endpoint.ask(failure(429, "You exceeded your quota.", code="insufficient_quota"))
    assert (done.stdout, "You exceeded your quota" in done.stderr) == ("high\n", True)


def test_an_error_is_shown_short_and_printable_and_without_secrets(endpoint):
    text = f"Bad key {KEY}, or dummy-mo****0001, at ?code=dummy%2Bquery (dummy+query).\n\x1b[2J\ud800" + "x" * 5000
    stderr = endpoint.ask(failure(401, text), path="/v1?code=dummy%2Bquery").stderr
    assert "401 Unauthorized: Bad key [hidden], or [hidden] at ?code=[hidden] ([hidden]). \\x1b[2J?xxx" in stderr
    assert "dummy" not in stderr and len(stderr) < 1000
    assert 'model "tiny" not found' in endpoint.ask((404, {}, {"error": 'model "tiny" not found'})).stderr
    stderr = endpoint.ask(path="/v1?code=dummy-query", port=free_port()).stderr
    assert "cannot be reached" in stderr and "dummy" not in stderr


def test_a_reply_that_was_cut_off_is_not_used(endpoint):
    assert "cut off at 1,024 tokens" in endpoint.ask(completion({"content": ""}, "length")).stderr
    done = endpoint.ask(GOOD[0], completion({"content": "It is not"}, "length"))
    assert (done.stdout, "cut off" in done.stderr) == ("high\n", True)


def test_azure_keeps_its_query_and_takes_a_key_in_its_own_header(endpoint):
    deployment, query = "/openai/deployments/tiny", "?api-version=2024-10-21"
    entra_token = "eyJdummy.dummy.dummy"
    cases = [("/", KEY, (KEY, None)), ("/chat/completions", entra_token, (None, f"Bearer {entra_token}"))]
    for ending, key, expected in cases:
        endpoint.ask(*GOOD, path=deployment + ending + query, key=key)
        path, headers, _ = endpoint.requests[0]
        assert path == f"{deployment}/chat/completions{query}"
        assert (headers["api-key"], headers["Authorization"]) == expected


def test_parameters_that_a_reasoning_model_refuses_are_not_sent_again(endpoint):
    no_max_tokens = failure(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    no_temperature = failure(400, "Only the default (1) value is supported.", param="temperature")
    assert endpoint.ask(no_max_tokens, no_temperature, *GOOD).stdout == "It is high.\n"
    sent = []
    for _, _, body in endpoint.requests:
        sent.append({name: value for name, value in body.items() if name not in ("model", "messages", "tools")})
    assert sent == [
        {"temperature": 0, "max_tokens": 1024},
        {"temperature": 0, "max_completion_tokens": 16_384},
        {"max_completion_tokens": 16_384},
        {"max_completion_tokens": 16_384},
    ]
    assert "Only the default" in endpoint.ask(no_temperature, no_temperature).stderr
