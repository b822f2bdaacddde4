"""The local server of `dpg review`. It shows participants' faces, so it answers only its page."""

import logging
import secrets
import webbrowser
from pathlib import Path
from threading import Thread
from typing import Any

from flask import Flask, Response, abort, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from dpg_tf.errors import DpgError, InputError, describe_error
from dpg_tf.web.responses import StrictJson
from dpg_tf.web.study import Study
from dpg_tf.web.study_routes import study_routes
from dpg_tf.web.video_routes import video_routes

LOOPBACK = "127.0.0.1"

_MAX_REQUEST_BYTES = 2**23
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # or faces would stay in the browser's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def review(
    results: str | Path,
    port: int = 0,
    browser: bool = True,
    *,
    trials: str | Path | None = None,
    labels: str | Path | None = None,
) -> None:
    """Serve the review page of a table or a folder of tables, until Ctrl+C. Prints its address.

    Args:
        port: 0 takes a free one.
        browser: Open the page.
        trials: A trial log, to show on the timelines.
        labels: The label table that codes go to; by default review.labels.csv with the results.
    """
    server, address = open_server(Study(Path(results).expanduser(), trials, labels), port)
    print(f"Review at {address}\nEvery change is saved at once. Ctrl+C stops.", flush=True)
    if browser:  # some browsers hold the caller until they close
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    try:
        server.run()
    finally:
        server.close()


def open_server(study: Study, port: int = 0) -> tuple[Any, str]:
    """A server that listens, and the address of its page."""
    if not 0 <= port < 2**16:
        raise InputError(f"A port is a number from 0 to 65535. Received {port}.")
    token = secrets.token_urlsafe(24)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a grid of faces fills the queue
    try:
        server: Any = create_server(
            create_app(study, token),
            host=LOOPBACK,
            port=port,
            threads=8,
            outbuf_overflow=2**30,  # or large pictures would pass through temporary files
            max_request_body_size=_MAX_REQUEST_BYTES,
        )
    except OSError as error:
        raise InputError(f"port {port}: {error.strerror}. Choose another, or none.") from None
    return server, f"http://{LOOPBACK}:{server.effective_port}/{token}/"


def create_app(study: Study, token: str) -> Flask:
    """Everything lies below /TOKEN/."""
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.json = StrictJson(app)
    app.add_url_rule(f"/{token}/", "page", lambda: app.send_static_file("index.html"))
    app.register_blueprint(study_routes(study), url_prefix=f"/{token}/api")
    app.register_blueprint(video_routes(study), url_prefix=f"/{token}/api/videos/<int:number>")

    @app.before_request
    def admit() -> None:
        # Any port will do, since a tunnel may change it.
        if request.host.partition(":")[0] not in (LOOPBACK, "localhost"):
            abort(403, "This page is served only to its own computer.")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "Only the review page may ask.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that dpg review printed. It is new at each start.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.path.endswith(".js") and response.status_code == 200:
            response.mimetype = "text/javascript"  # Windows's registry may say otherwise
        return response

    @app.errorhandler(DpgError)
    @app.errorhandler(OSError)
    @app.errorhandler(HTTPException)
    def explain(error: Exception) -> Response:
        is_http = isinstance(error, HTTPException)
        text = error.description if isinstance(error, HTTPException) else describe_error(error)
        status = getattr(error, "code", None) if is_http else 400
        return Response(str(text).encode(errors="replace"), status, mimetype="text/plain")

    return app
