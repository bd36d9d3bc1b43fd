from tests.fanout.conftest import lead, scene

__all__ = ["lead", "scene"]
