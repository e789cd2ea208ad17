import platform
import subprocess
import sys

import pytest

# Every other block stays, so the freed ones lie in the middle of the heap.
SCRIPT = """
import psutil
from culens.engine import heap
heap.keep_little()
blocks = [b"x" * (2**20 + number) for number in range(200)]
del blocks[::2]
before = psutil.Process().memory_info().rss
heap.give_back_freed()
print((before - psutil.Process().memory_info().rss) / 2**20)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_freed_memory_goes_back_to_the_system():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert float(ran.stdout) > 90
