"""Processes that start at once, because they are forked from one that has loaded the product."""

import gc
import multiprocessing
import os
import sys
import tempfile

from irisaudit.cli import main
from tests.support.app import App

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "irisaudit.cli.terminal",
        "irisaudit.analyses.stress",
        "irisaudit.web.launcher",
        "irisaudit.web.sections",
        "irisaudit.backends.openai.client",
        "pytest",
    ]
)


class ForkedApp(App):
    """The same command as App's, without the seconds in which a new Python loads its libraries."""

    def launch(self, arguments):
        self.log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        place = os.getcwd(), dict(os.environ), self.log.name  # noqa: PTH109
        self.process = CONTEXT.Process(target=_run, args=(["app", *arguments], *place))
        self.process.start()

    @property
    def is_running(self):
        return self.process.is_alive()

    def kill(self):
        self.process.kill()
        self.process.join()


def _run(arguments, folder, environment, log):
    gc.freeze()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream.fileno())
    main(arguments)
