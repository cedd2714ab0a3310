import resource
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows another process's limits")
async def test_a_server_makes_room_for_more_waiting_turns_than_the_usual_limit_on_open_files(shop):
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, ceiling))
    try:
        server = await shop.process()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, ceiling))
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)[0] >= min(ceiling, 4096)
