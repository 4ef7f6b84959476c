import warnings

import pytest

import lightkern as lk


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file. The frame's `attrs["notes"]` holds the warnings."""

    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            frame = lk.read_table(path, **options)
        frame.attrs["notes"] = " | ".join(str(warning.message) for warning in caught)
        return frame

    return read
