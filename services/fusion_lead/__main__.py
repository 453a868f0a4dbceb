import sys

from fusion_lead.process.serve import serve
from fusion_runtime.process.start import main

if __name__ == "__main__":
    sys.exit(main("lead", serve))
