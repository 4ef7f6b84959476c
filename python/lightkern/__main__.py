"""`python -m lightkern` is the `lightkern` command."""

from lightkern.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
