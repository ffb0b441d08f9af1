"""How a circuit is spread over the GPU's threads, and the source of the kernel that runs it."""

from dataclasses import dataclass

from ...spiking.circuit import Circuit
from ..c.printer import printed
from ..c.schedule import ALL_THREADS, ONE_WARP, shared_parts
from ..fused.spiking import Machine
from .fields import FIELDS, SCALARS, STATE_POOLS

MOST_THREADS = 512  # in a block
MOST_ELEMENTS = 4096  # that one block updates at each step; a larger circuit takes the whole GPU
SHARED_BYTES = 48 * 1024  # that any GPU gives to a block

_sources: dict[str, str] = {}


@dataclass(frozen=True)
class Kernel:
    """Runs with equal kernels share their launches.

    Attributes
    ----------
    n_threads : int
        In a block.
    is_alone : bool
        Whether a run takes all blocks, and not one.
    fits_a_block : bool
        Whether the state lies in a block's fast memory.
    unsettled : tuple of str
        The names whose numbers come with each run. The others' are part of the source.
    """

    source: str
    n_threads: int
    is_alone: bool
    fits_a_block: bool
    unsettled: tuple[str, ...]

    @classmethod
    def of(cls, circuit: Circuit, machine: Machine, records: bool) -> "Kernel":
        """The kernel for `machine`, which `records` variables or not."""
        _, program, layout = machine
        updated = {task.group for task in program.tasks if task.kind in ("each", "sum")}
        largest = max(cells.size for cells in circuit.populations)
        is_alone = max(largest, sum(circuit.groups[k].size for k in updated)) > MOST_ELEMENTS
        n_threads = MOST_THREADS if is_alone else min(-(-largest // 32) * 32, MOST_THREADS)
        numbers = {name: layout.numbers[name] for name in sorted(layout.settled)}
        n_bytes = 8 * numbers["n_stages"] * numbers["n_features"]
        n_bytes += layout.pools["values"].nbytes + layout.pools["words"].nbytes
        fits_a_block = not is_alone and n_bytes <= SHARED_BYTES
        unsettled = tuple(sorted(layout.homes.keys() - layout.settled))
        options = {"n_threads": n_threads, "is_alone": is_alone, "fits_a_block": fits_a_block}
        key = repr([machine.key, numbers, options, records])
        if key not in _sources:
            _sources[key] = printed(
                "gpu/kernel.cu.jinja",
                circuit,
                program,
                layout,
                single=False,
                # One warp adds synapses' effects in a fixed order, so that a run can be repeated.
                parts=shared_parts(program, ALL_THREADS if is_alone else ONE_WARP),
                crew=ALL_THREADS,
                fields=FIELDS,
                scalars=SCALARS,
                state_pools=STATE_POOLS,
                homes=dict(sorted(layout.homes.items())),
                numbers=numbers,
                unsettled=unsettled,
                records=records,
                n_resident=1 if is_alone else min(1024 // n_threads, 16),  # 64 registers a thread
                **options,
            )
        return cls(_sources[key], n_threads, is_alone, fits_a_block, unsettled)
