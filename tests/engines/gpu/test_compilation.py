"""NVRTC, which needs no GPU, accepts the kernels."""

import re

import numpy as np
import pytest
from c_cases import case, names

from brian_tdsrc.engines.gpu import kernel
from brian_tdsrc.engines.gpu.device import compiled
from brian_tdsrc.engines.gpu.simulation import GpuSimulation

pytest.importorskip("cuda.core", reason="needs the gpu extra")


@pytest.mark.parametrize("name", names(["default"], 1))
def test_a_kernel_compiles_for_one_block_and_for_all(name, monkeypatch):
    circuit = case(name).circuit
    machine = GpuSimulation(circuit, np.zeros(1, int), 1).machine
    for most_elements, architecture in [(4096, "sm_90"), (0, "sm_75")]:
        monkeypatch.setattr(kernel, "MOST_ELEMENTS", most_elements)
        made = kernel.Kernel.of(circuit, machine, records=not most_elements, n_blocks=132)
        code = compiled(made.source, architecture).code
        assert made.takes_all_blocks == (not most_elements)
        assert code.startswith(b"\x7fELF") and b".text.advance" in code


def test_the_compiler_keeps_the_loop_in_which_blocks_wait(monkeypatch):
    monkeypatch.setattr(kernel, "MOST_ELEMENTS", 0)
    circuit = case("default").circuit
    machine = GpuSimulation(circuit, np.zeros(1, int), 1).machine
    source = kernel.Kernel.of(circuit, machine, records=False, n_blocks=132).source
    without, n_loops = re.subn(r"while \(.* < n_expected\) continue;", "", source)
    assert n_loops == 1
    assert len(compiled(source, "sm_90").code) > len(compiled(without, "sm_90").code)
