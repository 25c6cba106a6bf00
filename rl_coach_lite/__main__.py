import sys

from rl_coach_lite.cli.main import main

sys.exit(main())
