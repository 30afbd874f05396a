from tests.ipu.fixtures import poptorch, stand_in  # noqa: F401
