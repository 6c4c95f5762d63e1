"""`python -m hustings.cli` is the `hustings` command."""

from . import main

raise SystemExit(main())
