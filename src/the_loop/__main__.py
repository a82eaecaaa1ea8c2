"""The entry point, for the installed command and for `python -m the_loop`."""

import gc


def main() -> None:
    # Searching freshly imported modules for garbage, on the way in and out, is a quarter of a short command's time.
    gc.set_threshold(10_000)
    try:
        from the_loop.cli.main import main as run_command

        run_command()
    except KeyboardInterrupt:
        raise SystemExit(1) from None
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
