"""Short programs that use tf_warp_ops. Run one with `python -m examples.NAME`."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
