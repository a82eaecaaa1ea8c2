"""The entry point, for the installed command and for `python -m the_loop`."""

import gc


def main() -> None:
    # Searching freshly imported modules for garbage, on the way in and out, is a quarter of a short command's time.
    gc.set_threshold(10_000)
    from the_loop.cli.main import main as run_command

    try:
        run_command()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
