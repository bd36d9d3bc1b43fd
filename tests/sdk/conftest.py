import pytest

from tests.sdk.recording import Recording, on_asyncio, on_asyncio_threads, on_threads


@pytest.fixture
def recording():
    return Recording()


@pytest.fixture(params=[on_threads, on_asyncio, on_asyncio_threads])
def dispatch(request):
    """`dispatch(parent, work, contracts, ...)` maps a plain function in each of the ways there are."""
    return request.param


@pytest.fixture(params=[on_threads, on_asyncio_threads])
def blocking_dispatch(request):
    """The same, for work that blocks."""
    return request.param
