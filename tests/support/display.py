"""A private X server for each test process, so that real pointer events never cross."""

import os
import subprocess


def start_xvfb():
    """Starts Xvfb for the life of this process, and points DISPLAY at it."""
    readable, writable = os.pipe()
    command = ["Xvfb", "-displayfd", str(writable), "-screen", "0", "2560x1440x24"]
    command += ["-nolisten", "tcp", "-noreset"]
    # It must outlast Qt's last call, which comes after atexit, so it ends when this pipe does.
    lifeline, _held_until_exit = os.pipe()
    watched = ["sh", "-c", '"$@" & read _; kill $!', "sh", *command]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.Popen(watched, stdin=lifeline, pass_fds=[writable], **quiet)
    os.close(lifeline)
    os.close(writable)
    with os.fdopen(readable) as answer:
        os.environ["DISPLAY"] = f":{answer.readline().strip()}"
    os.environ["QT_QPA_PLATFORM"] = "xcb"
