"""Fetching a tool from a mirror that wants a login. The mirror is a server of the test's own, on the loopback."""

import base64
import functools
import http.server
import io
import json
import tarfile
import threading
import traceback

import pytest

from build_deps import tools

TOOL = tools.Tool("tool-1", "The tool", ["tool"], "Do without.")
PASSWORD = "s3cret/#@x"


class Mirror(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if self.path.startswith("/t/s3cret-token/"):
            self.path = self.path.removeprefix("/t/s3cret-token")
        elif self.headers["Authorization"] != f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}":
            return self.send_error(401)
        return super().send_head()

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The host and port of a channel with one package."""
    (folder := tmp_path / "served/channel/noarch").mkdir(parents=True)
    record = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/tool", "path_type": "hardlink"}]}
    with tarfile.open(folder / "tool-1-0.tar.bz2", "w:bz2") as package:
        for name, content in {"info/index.json": record, "info/paths.json": paths, "bin/tool": 42}.items():
            member, data = tarfile.TarInfo(name), json.dumps(content).encode()
            member.size = len(data)
            package.addfile(member, io.BytesIO(data))
    (folder / "repodata.json").write_text(json.dumps({"packages": {"tool-1-0.tar.bz2": record}}))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("NETRC", raising=False)
    handler = functools.partial(Mirror, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("address", ["me:s3cret%2F%23%40x@{}", f"me:{PASSWORD}@{{}}", "{}/t/s3cret-token"])
def test_a_secret_in_the_address_is_used_and_never_shown(mirror, monkeypatch, capfd, address):
    monkeypatch.setenv("TF_WARP_OPS_CONDA_CHANNEL", f"http://{address.format(mirror)}/absent")
    with pytest.raises(tools.BuildError, match=r"\.netrc.*SSL_CERT_FILE") as failure:
        tools.fetch(TOOL)
    monkeypatch.setenv("TF_WARP_OPS_CONDA_CHANNEL", f"http://{address.format(mirror)}/channel")
    assert (tools.fetch(TOOL) / "bin/tool").read_text() == "42"
    log = "".join([*capfd.readouterr(), *traceback.format_exception(failure.value)])
    assert f"from http://{mirror}" in log
    assert "s3cret" not in log


def test_a_login_in_netrc(mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("TF_WARP_OPS_CONDA_CHANNEL", f"http://{mirror}/channel")
    with pytest.raises(tools.BuildError, match="401"):
        tools.fetch(TOOL)
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login me password {PASSWORD}\n")
    assert (tools.fetch(TOOL) / "bin/tool").read_text() == "42"


def test_the_cache_is_absolute_and_private(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert tools.cache() == tmp_path / ".cache/tf_warp_ops"
    (tools.cache() / TOOL.folder).mkdir(parents=True)
    tools.cache().chmod(0o777)
    with pytest.raises(tools.BuildError, match="Another user can write to"):
        tools.fetch(TOOL)
