import pytest

import dsfast


@pytest.fixture(params=dsfast.available_instruction_sets())
def instruction_set(request):
    """Runs a test once for each instruction set that this CPU has."""
    before = dsfast.get_instruction_set()
    dsfast.set_instruction_set(request.param)
    yield request.param
    dsfast.set_instruction_set(before)
