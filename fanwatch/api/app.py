"""The application that carries every route, with the API's own."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from fanwatch.api import cost, runs
from fanwatch.workspace import Workspace
from store import StoreError, StoreUnavailable


def create_app(workspace: Workspace) -> FastAPI:
    app = FastAPI(
        title="fanwatch",
        version=version("fanwatch"),
        servers=[{"url": workspace.settings.path_prefix or "/"}],
        docs_url=None,  # these two load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},  # or it traces itself
        exception_handlers={RequestValidationError: _bad_request, StoreError: _store_error},
    )
    app.state.workspace = workspace

    @app.api_route("/healthz", methods=["HEAD"], include_in_schema=False)
    @app.get("/healthz")
    async def get_health() -> dict[str, str]:
        """Answers whenever the server is up, without a token."""
        return {"status": "ok"}

    return app


def add_api(app: FastAPI) -> None:
    for router in (runs.router, cost.router):
        app.include_router(router, prefix="/api/v1")


async def _bad_request(_: Request, error: RequestValidationError) -> JSONResponse:
    """Without FastAPI's echo of the input, which JSON cannot always hold."""
    problems = [{"loc": problem["loc"], "msg": problem["msg"], "type": problem["type"]} for problem in error.errors()]
    return JSONResponse({"detail": problems}, 422)


async def _store_error(_: Request, error: StoreError) -> JSONResponse:
    if isinstance(error, StoreUnavailable):
        return JSONResponse({"detail": str(error)}, 503, {"retry-after": "1"})
    return JSONResponse({"detail": str(error)}, 409)
