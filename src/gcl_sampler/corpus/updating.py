"""Make a manifest's entries in parallel. It is saved after each one, so that an interrupted run resumes."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import Protocol, TypeVar

from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import GclError


class Named(Protocol):
    @property
    def name(self) -> str: ...


AnyEntry = TypeVar("AnyEntry", bound=Named)


def update_entries(
    old: Mapping[str, AnyEntry],
    tasks: Sequence[Callable[[], AnyEntry]],
    save: Callable[[list[AnyEntry]], None],
    jobs: int | None,
) -> None:
    """Start the tasks in order. One that fails does not stop the others, and is raised at the end."""
    entries = dict(old)
    failures = []
    with ProcessPoolExecutor(jobs) as pool:
        running = [pool.submit(task) for task in tasks]
        try:
            for count, future in enumerate(as_completed(running), 1):
                try:
                    entry = future.result()
                except GclError as error:
                    notice(f"[{count}/{len(running)}] failed: {error.located_cause}")
                    failures.append(error)
                    continue
                entries[entry.name] = entry
                save([entries[name] for name in sorted(entries)])
                outcome = "unchanged" if old.get(entry.name) == entry else "written"
                notice(f"[{count}/{len(running)}] {entry.name}: {outcome}")
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        raise failures[0]
