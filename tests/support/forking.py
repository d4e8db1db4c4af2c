"""Processes that start at once, because they are forked from one that has loaded the product."""

import gc
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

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


def fork(arguments, log, prepare=None):
    """Run a command in this folder and environment, with its output in `log`. The new process first calls `prepare`."""
    place = str(Path.cwd()), dict(os.environ), str(log)
    process = CONTEXT.Process(target=_run, args=(list(map(str, arguments)), *place, prepare))
    process.start()
    return process


def _run(arguments, folder, environment, log, prepare):
    gc.freeze()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_TRUNC)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    if prepare:
        prepare()
    main(arguments)


class ForkedApp(App):
    """The same command as App's, without the seconds in which a new Python loads its libraries."""

    def launch(self, arguments):
        self.log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = fork(["app", *arguments], self.log.name)

    @property
    def is_running(self):
        return self.process.is_alive()

    def kill(self):
        self.process.kill()
        self.process.join()
