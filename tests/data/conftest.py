from datetime import UTC, datetime

import pytest

from benchmarks.data.asking import Asker
from reachbot._cli.sample import write_sample


@pytest.fixture(scope="session")
def acme_folder(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("acme")).parent


@pytest.fixture
def acme(acme_folder):
    """The sample company's data, asked on a Wednesday in May."""
    model = (acme_folder / "data.yaml").read_text()
    with Asker(f"sqlite:///{acme_folder}/orders.db", model, datetime(2026, 5, 6, 12, tzinfo=UTC)) as asker:
        yield asker
