import pytest

from tests.manual.tutorials import TUTORIALS, elided_like, with_real_output


@pytest.mark.parametrize("tutorial", TUTORIALS, ids=lambda path: path.stem)
def test_a_tutorial_shows_what_its_commands_print(tutorial, tmp_path, request):
    page = tutorial.read_text()
    assert "```console\n$ " in page
    if "--emulate" in page:
        request.getfixturevalue("cuda_tools")
    assert with_real_output(page, tmp_path) == page, "`make tutorials` refreshes the output."


@pytest.mark.parametrize(
    ("shown", "printed", "refreshed"),
    [
        ("a 1\n...\nz in ... s\n", "a 1\nb\nc\nz in 2.5 s\n", "a 1\n...\nz in ... s\n"),
        ("cycles   990\n...\n", "cycles 1,002\nipc 3\n", "cycles 1,002\n...\n"),
        ("slower\n...\n", "faster\nipc 3\n", "faster\nipc 3\n"),
        ("", "news\n", "news\n"),
    ],
)
def test_only_what_a_tutorial_elides_may_differ(shown, printed, refreshed):
    assert elided_like(shown, printed) == refreshed
