"""A serving process of a rigged gateway."""

import os
import runpy
from contextlib import nullcontext
from pathlib import Path

from tests.chaos.board import Board
from tests.chaos.rigged import Rig

board = Board(Path(os.environ["CHAOS_BOARD"]))
board.marking = lambda phase: nullcontext()  # the marks are one process's
Rig(board).install()
runpy.run_module("memhost.gateway.processes.child", run_name="__main__")
