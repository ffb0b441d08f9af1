"""The cache of compiled code survives damage, races and folders that cannot be written to."""

import errno
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from brian_tdsrc.engines.cache import cache_folder, cached_module

# Like a kernel, this leaves a file of its own beside its source, and trusts it afterwards.
SOURCE = """
from pathlib import Path
code = Path(__file__).with_name("machine code")
if not code.exists():
    code.write_text("42")
ANSWER = int(code.read_text())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BRIAN_TDSRC_CACHE", str(tmp_path / "mémoire cachée"))
    return tmp_path / "mémoire cachée"


class Entry:
    """A key of its own, which counts how often its source is written."""

    def __init__(self):
        self.key, self.n_written = uuid.uuid4().hex, 0

    def write(self):
        self.n_written += 1
        return SOURCE

    def answer_afresh(self):
        module = cached_module(self.key, self.write)
        del sys.modules[module.__name__]  # as in a new process
        return module.ANSWER


def test_an_entry_is_written_once(folder):
    entry, other = Entry(), Entry()
    assert [entry.answer_afresh(), entry.answer_afresh(), other.answer_afresh()] == [42] * 3
    assert entry.n_written == other.n_written == 1
    assert cache_folder() == folder and len(list(folder.rglob("machine code"))) == 2


@pytest.mark.parametrize("pattern", ["machine code", "*.py", "checksum"])
@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: path.write_text(""), lambda path: path.write_text("43")],
    ids=["deleted", "emptied", "changed"],
)
def test_a_damaged_entry_is_made_again(folder, pattern, damage):
    entry = Entry()
    entry.answer_afresh()
    damage(*folder.rglob(pattern))
    assert entry.answer_afresh() == entry.answer_afresh() == 42
    assert entry.n_written == 2


def test_an_interrupted_entry_is_made_again(folder):
    entry = Entry()
    with pytest.raises(KeyboardInterrupt):
        cached_module(entry.key, lambda: SOURCE.replace("42", "4") + "raise KeyboardInterrupt")
    assert entry.answer_afresh() == 42


@pytest.mark.parametrize("blocked", [".", "fused"])
def test_a_file_in_the_way_is_left_alone(folder, blocked):
    (folder / blocked).parent.mkdir(exist_ok=True)
    (folder / blocked).write_text("mine")
    assert Entry().answer_afresh() == 42
    assert (folder / blocked).read_text() == "mine"


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC], ids=["read-only", "full"])
def test_a_cache_that_cannot_be_written_to(folder, monkeypatch, code):
    old, real_open = Entry(), Path.open
    old.answer_afresh()

    def refusing(path, mode="r", *args, **options):
        if "w" in mode and path.is_relative_to(folder):
            raise OSError(code, "refused")
        return real_open(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", refusing)
    assert old.answer_afresh() == Entry().answer_afresh() == 42


def test_threads_share_one_module(folder):
    entry = Entry()
    with ThreadPoolExecutor(6) as pool:
        modules = set(pool.map(lambda _: cached_module(entry.key, entry.write), range(6)))
    assert len(modules) == entry.n_written == 1


def outputs_of(script, n_processes, folder):
    options = {"stdout": subprocess.PIPE, "text": True, "cwd": folder.parent}
    running = [
        subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(n_processes)
    ]
    outputs = [process.communicate()[0] for process in running]
    assert [process.returncode for process in running] == [0] * n_processes
    return outputs


def test_processes_that_fill_it_at_once_write_once(folder):
    script = (
        "import time; from brian_tdsrc.engines.cache import cached_module\n"
        f"write = lambda: print('written') or time.sleep(0.3) or {SOURCE!r}\n"
        "print(cached_module('key', write).ANSWER)"
    )
    assert sorted(outputs_of(script, 3, folder)) == ["42\n", "42\n", "written\n42\n"]


@pytest.mark.slow
def test_machine_code_is_repaired_wherever_the_user_sends_caches(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "numba"))
    source = (
        "from numba import float64\n"
        "from brian_tdsrc.engines.fused.compiler import kernel\n"
        "@kernel(float64[::1])\n"
        "def double(x):\n"
        "    x[0] *= 2\n"
    )
    script = (
        "import numba, numpy; from brian_tdsrc.engines.cache import cached_module\n"
        f"x = numpy.ones(1); cached_module('key', lambda: {source!r}).double(x)\n"
        "print(x[0], numba.config.CACHE_DIR.endswith('numba'))"
    )
    assert outputs_of(script, 1, folder) == ["2.0 True\n"]
    for path in (files := list(folder.rglob("*.nb[ci]"))):
        path.write_bytes(path.read_bytes()[:40])
    assert len(files) == 2 and outputs_of(script, 1, folder) == ["2.0 True\n"]


@pytest.mark.slow
def test_real_kernels_are_shared_reused_and_repaired(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "numba"))
    script = (
        "from brian_tdsrc import SpikingReservoir\n"
        "from brian_tdsrc.engines.fused.compiler import _loaded\n"
        "rates = SpikingReservoir.paper(9, random_state=0).fit_transform([0, 1, 2])\n"
        "(kernel,) = (module for module in _loaded.values() if hasattr(module, 'advance'))\n"
        "print(rates.sum(), 'reused' if kernel.advance.stats.cache_hits else 'compiled')"
    )
    first, second = sorted(output.split() for output in outputs_of(script, 2, folder))
    assert (first[1], second) == ("compiled", [first[0], "reused"])
    (code,) = folder.rglob("*.nbc")
    code.write_bytes(code.read_bytes()[:-500] + bytes(500))
    assert outputs_of(script, 1, folder)[0].split() == first
    assert list(folder.parent.iterdir()) == [folder]
