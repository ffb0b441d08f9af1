"""NVRTC, which needs no GPU, accepts the kernels."""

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
