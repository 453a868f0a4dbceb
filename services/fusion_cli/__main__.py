import sys

from fusion_cli.main import main

sys.exit(main())
