import pytest
from helpers import needs_posix

from dsfast._utils import memory


def test_the_limit_is_no_more_than_the_physical_memory():
    assert 2**27 < memory._limit() <= pytest.importorskip("psutil").virtual_memory().total


@needs_posix("control groups")
@pytest.mark.parametrize(
    ("own", "path"),
    [
        ("0::/jobs/7/step", "jobs/7/memory.max"),
        ("3:cpu:/other\n2:memory:/jobs/7", "memory/jobs/7/memory.limit_in_bytes"),
        ("0::/not/mounted", "memory.max"),
    ],
)
def test_a_limit_on_any_group_above_the_process_is_seen(own, path, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(own)
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text("200000000\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", str(tmp_path / "own"))
    monkeypatch.setattr(memory, "_GROUPS", str(tmp_path))
    with pytest.raises(MemoryError, match=r"can have 0\.2 GB"):
        memory.require_memory(3e8, "this")
