"""`python -m rl_coach_lite`, which is the `coach` command."""

import sys

from rl_coach_lite.cli.main import main

sys.exit(main())
