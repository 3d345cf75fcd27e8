"""`python -m app` is the `ballotbank` command."""

from app.cli.main import main

if __name__ == "__main__":
    main()
