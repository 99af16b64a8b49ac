"""The real command line, with its store and engines wrapped so that they mark and obey a board."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trio

from memhost import cli
from memhost.engines.rules.consolidator import RuleConsolidator
from memhost.engines.rules.extractor import RuleExtractor
from memhost.gateway.processes import parent
from memhost.host import host
from memhost.service.provenance.erasure import progress
from memhost.service.staging import consolidation, extraction
from memhost.store.messages import Append
from memhost.workspace import committer, registry
from tests.chaos.board import Board, Moment, Phase, Trap
from tests.chaos.witness import witnessing, wrap_writes


class PlantedCrashError(Exception):
    pass


class Rig:
    def __init__(self, board):
        self._board = board
        self._in_transaction = threading.Lock()
        self._thread = threading.local()

    def install(self):
        progress.TTL_SECONDS = 2  # or each kill during an erase would idle the pipeline for ten
        committer.ingest = self._in_store(Phase.INGEST, committer.ingest)
        extraction.stage = self._in_store(Phase.EXTRACTION, extraction.stage)
        consolidation.apply = self._in_store(Phase.CONSOLIDATION, consolidation.apply)
        RuleExtractor.extract = self._in_engine(Phase.EXTRACTION, RuleExtractor.extract)
        RuleConsolidator.consolidate = self._in_engine(
            Phase.CONSOLIDATION, RuleConsolidator.consolidate
        )
        build_resources = host.HostResources

        def resources(store, *arguments, **options):
            wrap_writes(store, self._transaction, self._pipeline)
            return build_resources(store, *arguments, **options)

        host.HostResources = resources

    @contextmanager
    def _transaction(self, transaction):
        with self._in_transaction, ExitStack() as marks:
            self._thread.marks = marks
            self._thread.phases = phases = set()
            with witnessing(transaction) as tx:
                yield tx
                for phase in phases:
                    _suffer(self._board.spring(phase, Moment.BEFORE_COMMIT))
            for phase in phases:
                _suffer(self._board.spring(phase, Moment.AFTER_COMMIT))

    def _pipeline(self, send, messages):
        """The server commits by itself, so a trap springs before sending or after the answer."""
        if not any(isinstance(message, Append) for message in messages):
            return self._note_pipelined(messages, send(messages))
        with self._board.marking(Phase.INGEST):
            _suffer(self._board.spring(Phase.INGEST, Moment.BEFORE_COMMIT))
            outcomes = self._note_pipelined(messages, send(messages))
            if outcomes and outcomes[0]:
                _suffer(self._board.spring(Phase.INGEST, Moment.AFTER_COMMIT))
            return outcomes

    def _note_pipelined(self, messages, outcomes):
        for message, outcome in zip(messages, outcomes, strict=False):
            if outcome:
                self._board.note_pipelined(type(message))
        return outcomes

    def _in_store(self, phase, function):
        """The mark stays until the transaction has ended."""

        def marked(*arguments, **options):
            self._thread.phases.add(phase)
            self._thread.marks.enter_context(self._board.marking(phase))
            return function(*arguments, **options)

        return marked

    def _in_engine(self, phase, method):
        async def marked(*arguments):
            with self._board.marking(phase):
                result = await method(*arguments)
                trap = self._board.spring(phase, Moment.IN_ENGINE)
                if trap is Trap.HANG:
                    await trio.sleep_forever()
                elif trap:
                    await trio.to_thread.run_sync(self._suffer_between_transactions, trap)
                return result

        return marked

    def _suffer_between_transactions(self, trap):
        with self._in_transaction:
            _suffer(trap)


def _suffer(trap):
    # A signal sent to the whole process would let this thread run on for a moment.
    if trap is Trap.KILL:
        signal.raise_signal(signal.SIGKILL)
    elif trap is Trap.PAUSE:
        signal.raise_signal(signal.SIGSTOP)
    elif trap is Trap.CRASH:
        raise PlantedCrashError


def _end_with_the_harness():
    """Even one that is killed closes its end of the pipe that this waits on."""
    multiprocessing.parent_process().join()
    signal.raise_signal(signal.SIGKILL)


def main(board, sweep_seconds, output, log, arguments):
    for descriptor, path in enumerate((output, log), start=1):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    # Serving processes are not forked, and must find this package.
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    for name in list(os.environ):
        if name.startswith("MEMHOST_"):  # the user's own store, gateway or configuration
            del os.environ[name]
    Rig(Board(board)).install()
    threading.Thread(target=_end_with_the_harness, daemon=True).start()
    registry.SWEEP_SECONDS = sweep_seconds
    os.environ["CHAOS_BOARD"] = str(board)
    parent._CHILD_MODULE = "tests.chaos.rigged_child"
    cli.main(arguments)
