import pytest

import wootz.core as mx

DEVICES = {"cpu": mx.cpu, "gpu": mx.gpu} if mx.is_available(mx.gpu) else {"cpu": mx.cpu}


@pytest.fixture(params=DEVICES)
def device(request):
    """Runs a test with each available device as the default. `-k gpu` picks one."""
    previous = mx.default_device()
    mx.set_default_device(DEVICES[request.param])
    yield mx.default_device()
    mx.set_default_device(previous)


@pytest.fixture
def cpu():
    """In place of `device`, for what only the CPU does."""
    with mx.stream(mx.cpu):
        yield mx.cpu
