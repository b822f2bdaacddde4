import pytest

from dpg_tf.web.server import create_app
from dpg_tf.web.study import Study
from tests.web import studies


class Client:
    """Asks as the page does."""

    def __init__(self, results, **options):
        self.http = create_app(Study(results, **options), "token").test_client()

    def get(self, path):
        response = self.http.get(f"/token/api/{path}")
        assert response.status_code == 200, response.text
        return response.json if response.is_json else response

    def video(self, number):
        return studies.unpack(self.get(f"videos/{number}").data)

    def send(self, path, /, **fields):
        if path.startswith("videos/"):
            fields.setdefault("version", self.video(path.split("/")[1])["version"])
        return self.http.post(f"/token/api/{path}", json=fields)

    def post(self, path, /, **fields):
        response = self.send(path, **fields)
        assert response.status_code == 200, response.text
        return response.json


@pytest.fixture
def results(tmp_path):
    return studies.write_study(tmp_path)


@pytest.fixture
def client(results):
    return Client(results)
