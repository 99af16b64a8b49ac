"""Sets up the logging and the interpreter of a process that runs nothing but the gateway."""

import gc
import logging
import sys

from memhost.gateway.request_context import JsonFormatter


def set_up_process(**log_fields: object) -> None:
    """Log JSON lines, each with `log_fields`, and tune the interpreter."""
    logging.basicConfig()
    for handler in logging.root.handlers:
        handler.setFormatter(JsonFormatter(**log_fields))
    logging.getLogger("memhost").setLevel(logging.INFO)
    # Hand the GIL to the store's threads sooner, and exclude the imported modules from later
    # garbage collections.
    sys.setswitchinterval(0.0005)
    gc.freeze()
