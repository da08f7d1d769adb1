"""Fetching the networks: from a hub on loopback, and the segmentation network from the real one."""

import hashlib
import json
import os
import select
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from fishervoice.model_io.hub import NETWORKS
from helpers import run_command, run_expecting_failure, synthesize_samples, write_audio

SPEAKER = NETWORKS["speaker"]
URL = f"/{SPEAKER.repository}/resolve/{SPEAKER.revision}/{SPEAKER.name}"
# The command, with the pin moved to the file that the server has.
PINNED = """
import sys
from fishervoice.cli.commands import main
from fishervoice.model_io.hub import NETWORKS
NETWORKS["speaker"] = NETWORKS["speaker"]._replace(sha256=sys.argv.pop(1))
main()
"""
VERIFY = "verify", "--enroll", "a.wav", "--test", "a.wav", "--json"


@pytest.fixture(autouse=True)
def online(monkeypatch, tmp_path):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "10")
    write_audio(tmp_path / "a.wav", synthesize_samples())


@pytest.fixture
def hub(monkeypatch, test_data):
    body = (test_data / "networks/speaker.onnx").read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            service.requests.append((self.command, self.path, dict(self.headers)))
            time.sleep(service.delay_seconds if self.path == URL and len(service.requests) == 1 else 0)
            start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            self.send_response(service.status if self.path == URL and not start else 206 if start else 403)
            headers = {"Content-Length": len(body) - start, "ETag": digest, "X-Repo-Commit": SPEAKER.revision}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            return body[start:]

        def do_GET(self):
            rest = self.do_HEAD()
            service.breaks = service.breaks - 1
            self.wfile.write(rest[: len(rest) // 2] if service.breaks >= 0 else rest)

        def log_message(self, *_):
            pass

    digest = hashlib.sha256(body).hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as service:
        service.requests = []
        service.status = 200
        service.breaks = 0
        service.delay_seconds = 0
        service.command = sys.executable, "-c", PINNED, digest
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{service.server_port}")
        monkeypatch.setenv("HF_TOKEN", "hf_of_the_user")
        threading.Thread(target=service.serve_forever, args=(0.01,)).start()
        yield service
        service.shutdown()


def get_model_name(result):
    return json.loads(result.stdout)["model"]


def test_download_resumes_after_interruption(hub):
    hub.breaks = 1
    assert get_model_name(run_command(*hub.command, *VERIFY)) == "neural"
    assert [path for method, path, _ in hub.requests if method == "GET"] == [URL, URL]


def test_download_sends_no_token_and_only_file_requests(hub):
    run_command(*hub.command, *VERIFY)
    assert "hf_of_the_user" not in repr(hub.requests)
    assert {"/resolve/" in path for _, path, _ in hub.requests} == {True}


def test_downloaded_network_is_cached(hub):
    run_command(*hub.command, *VERIFY)
    hub.requests.clear()
    assert get_model_name(run_command(*hub.command, *VERIFY)) == "neural"
    assert URL not in {path for _, path, _ in hub.requests}


def test_concurrent_downloads_both_succeed(hub):
    processes = [subprocess.Popen([*hub.command, *VERIFY], stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert first == second
    assert first["model"] == "neural"
    assert [command for command, _, _ in hub.requests].count("GET") == 1


def test_download_rejects_file_with_wrong_hash(hub):
    result = run_command("fishervoice", *VERIFY)
    assert get_model_name(result) == "wideband"
    assert f"expected {SPEAKER.sha256[:12]}" in result.stderr
    assert max(path.stat().st_size for path in Path("hf").rglob("*") if path.is_file()) < 1e6


def test_default_model_reports_http_error_in_one_line(hub):
    hub.status = 403
    result = run_command(*hub.command, *VERIFY)
    warning, summary = result.stderr.splitlines()
    assert "the hub answered 403" in warning
    assert "fishervoice download DIR" in warning
    assert "(model: wideband)" in summary


def test_default_model_retries_after_http_error(hub):
    hub.status = 403
    run_command(*hub.command, *VERIFY)
    hub.status = 200
    assert get_model_name(run_command(*hub.command, *VERIFY)) == "neural"


def test_named_model_fails_on_http_error(hub):
    hub.status = 403
    assert "answered 403" in run_expecting_failure(*hub.command, *VERIFY, "--model", "neural")


def test_download_keeps_available_network_when_other_fails(hub):
    assert "segmentation network is unavailable" in run_expecting_failure(*hub.command, "download", "nets")
    assert [path.name for path in Path("nets").iterdir()] == ["speaker.onnx"]


def test_default_model_waits_for_hf_hub_etag_timeout(hub):
    hub.delay_seconds = 3.5
    assert get_model_name(run_command(*hub.command, *VERIFY)) == "neural"


@pytest.fixture
def timed_out_hub(hub, monkeypatch):
    """The hub after one command whose first request timed out."""
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "2")
    hub.delay_seconds = 3
    assert "ReadTimeout" in run_command(*hub.command, *VERIFY).stderr
    return hub


def test_default_model_skips_hub_after_timeout(timed_out_hub):
    result = run_command(*timed_out_hub.command, *VERIFY)
    assert get_model_name(result) == "wideband"
    assert "within the last hour" in result.stderr
    assert len(timed_out_hub.requests) == 1


def test_default_model_uses_cache_filled_after_timeout(timed_out_hub):
    arguments = f"{SPEAKER.repository!r}, {SPEAKER.name!r}, revision={SPEAKER.revision!r}"
    run_command(sys.executable, "-c", f"import huggingface_hub; huggingface_hub.hf_hub_download({arguments})")
    assert get_model_name(run_command(*timed_out_hub.command, *VERIFY)) == "neural"


def test_named_model_retries_after_timeout(timed_out_hub):
    assert get_model_name(run_command(*timed_out_hub.command, *VERIFY, "--model", "neural")) == "neural"


def test_corrupt_cached_network_is_downloaded_again(hub):
    run_command(*hub.command, *VERIFY)
    (cached_path,) = Path("hf").rglob(SPEAKER.name)
    cached_path.write_bytes(b"corrupt")
    assert get_model_name(run_command(*hub.command, *VERIFY)) == "neural"


def test_download_works_through_socks_proxy(hub, monkeypatch):
    requested_ports = []

    class SocksHandler(StreamRequestHandler):
        """SOCKS 5 (RFC 1928) that connects to the mock hub, whatever the request names."""

        def handle(self):
            self.rfile.read(3)
            self.wfile.write(b"\5\0")
            requested_ports.append(int.from_bytes(self.rfile.read(10)[-2:]))
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(hub.server_address) as upstream:
                peers = {self.request: upstream, upstream: self.request}
                while data := (source := select.select(peers, [], [])[0][0]).recv(1 << 16):
                    peers[source].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), SocksHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        result = run_command(*hub.command, *VERIFY)
        proxy.shutdown()
    assert get_model_name(result) == "neural"
    assert set(requested_ports) == {hub.server_port}


def test_default_model_reports_hf_hub_offline():
    assert (
        "HF_HUB_OFFLINE is set" in run_command("fishervoice", *VERIFY, env=os.environ | {"HF_HUB_OFFLINE": "1"}).stderr
    )
