"""The program's entry. It imports almost nothing until it can answer Ctrl-C without a traceback."""

import signal
import sys

INTERRUPTED_STATUS = 128 + signal.SIGINT


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        # Python prints, and then drops, an interrupt that arrives in a finaliser or an import's callback.
        sys.unraisablehook = lambda _: None
        raise KeyboardInterrupt

    # A shell starts background jobs with the signal ignored, and that must stay so.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from gcl_sampler.cli import app

        app.main()
    except BaseException:
        # A library that is interrupted while it loads may raise something else, such as an ImportError.
        if interrupted:
            sys.exit(INTERRUPTED_STATUS)
        raise


if __name__ == "__main__":
    main()
