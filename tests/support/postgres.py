"""A real PostgreSQL server of the tests' own, on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from calibration.ports import free_port
from tests.support.programs import missing

PASSWORD = "opensesame"


class Server:
    def __init__(self, port):
        self.port = port
        self._numbers = itertools.count()

    def url(self, name, password=PASSWORD):
        return f"postgresql://tester:{password}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"results{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def serving():
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    programs = Path(initdb or missing("PostgreSQL")).parent
    user = "postgres" if os.getuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                user=user,
                check=True,
                capture_output=True,
            )

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run(
            "initdb",
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
            "-U",
            "tester",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
        )
        port = free_port()
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k ''")
        try:
            yield Server(port)
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")
