import sys
from functools import partial

from fusion_judge.service import handle
from fusion_runtime.process.start import main
from fusion_runtime.process.worker import serve_worker
from fusion_workspace.sandbox.choose import open_sandbox

serve = partial(serve_worker, handle, open_sandbox)

if __name__ == "__main__":
    sys.exit(main("judge", serve))
