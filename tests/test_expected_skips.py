from tests import expected_skips

TESTS = """
import pytest

def test_with_a_gpu():
    pytest.skip("needs a GPU")

@pytest.mark.skip(reason="needs nvcc")
def test_with_the_compiler():
    pass
"""


def test_only_the_listed_skips_pass(pytester):
    pytester.makepyfile(test_some=TESTS, test_whole="import pytest\npytest.importorskip('absent_library')")
    listed = pytester.makefile(".txt", "# nvcc\n\na GPU")

    def outcomes(*options):
        return pytester.runpytest_inprocess(*options, plugins=[expected_skips]).parseoutcomes()

    assert outcomes() == {"skipped": 3}
    assert outcomes(f"--expected-skips={listed}", "--continue-on-collection-errors") == {
        "skipped": 1,
        "errors": 2,
    }
