import http.client

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect


def status(address, **headers):
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    connection.request("GET", "/", headers=headers)
    code = connection.getresponse().status
    connection.close()
    return code


def test_requests_are_answered_only_under_the_pages_own_host_and_origin(address):
    port = address.rpartition(":")[2]
    assert status(address) == status(address, Host=f"localhost:{port}") == 200
    assert status(address, Origin=address) == 200
    for host in (f"other.example:{port}", "127.0.0.1.other.example", "[", ""):
        assert status(address, Host=host) == 403
    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        assert status(address, Origin=origin) == 403


def test_a_websocket_from_another_origin_is_refused(address):
    socket = address.replace("http", "ws") + "/websocket/"
    with connect(socket, origin=address, proxy=None) as own:
        assert "sessionId" in own.recv(10)
    with pytest.raises(InvalidStatus, match="403"):
        connect(socket, origin="http://other.example", proxy=None)
