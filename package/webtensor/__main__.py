"""`python -m webtensor` is the `webtensor` command."""

import sys

from webtensor.cli import main

sys.exit(main())
