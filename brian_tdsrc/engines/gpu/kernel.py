"""How a circuit is spread over the GPU's threads, and the source of the kernel that runs it."""

from dataclasses import dataclass, field

from ...spiking.circuit import Circuit
from ..c.printer import printed
from ..c.schedule import ALL_THREADS, ONE_WARP, private_arrays, shared_parts
from ..fused.spiking import Machine
from .fields import FIELDS, SCALARS, STATE_POOLS

MOST_THREADS = 512  # in a block
MOST_ELEMENTS = 4096  # that one block updates at each step; a larger circuit takes the whole GPU
SHARED_BYTES = 48 * 1024  # that any GPU gives to a block
_RESIDENT_THREADS = 1280  # on a multiprocessor, which leaves 48 registers for each

_sources: dict[str, str] = {}


@dataclass(frozen=True)
class Kernel:
    """Runs with equal kernels share their launches.

    Attributes
    ----------
    n_blocks, n_threads : int
        The blocks of one run, and the threads of each.
    takes_all_blocks : bool
        Whether a run takes all blocks, and not one.
    unsettled : tuple of str
        The names whose numbers come with each run. The others' are part of the source.
    shared_bytes : int
        Of a block's fast memory, which holds the state and the constants if they fit.
    """

    source: str
    n_blocks: int
    n_threads: int
    takes_all_blocks: bool
    unsettled: tuple[str, ...]
    shared_bytes: int = field(compare=False)

    @classmethod
    def of(cls, circuit: Circuit, machine: Machine, records: bool, n_blocks: int) -> Kernel:
        """The kernel for `machine`, which `records` variables or not, on a GPU of `n_blocks`."""
        _, program, layout = machine
        updated = {task.group for task in program.tasks if task.kind in ("each", "sum")}
        largest = max(cells.size for cells in circuit.populations)
        takes_all_blocks = (
            max(largest, sum(circuit.groups[k].size for k in updated)) > MOST_ELEMENTS
        )
        n_threads = MOST_THREADS if takes_all_blocks else min(-(-largest // 32) * 32, MOST_THREADS)
        numbers = {name: layout.numbers[name] for name in sorted(layout.settled)}
        settled_lengths = {
            pool: sum(layout.lengths[name] for name in numbers if layout.homes[name] == pool)
            for pool in ("fixed", "places")
        }
        constant_bytes = 8 * (settled_lengths["fixed"] + -(-settled_lengths["places"] // 2))
        n_bytes = constant_bytes + 8 * numbers["n_stages"] * numbers["n_features"]
        n_bytes += layout.pools["values"].nbytes + layout.pools["words"].nbytes
        fits_a_block = not takes_all_blocks and n_bytes <= SHARED_BYTES
        unsettled = tuple(sorted(layout.homes.keys() - layout.settled))
        n_blocks = n_blocks if takes_all_blocks else 1
        shape = {"n_threads": n_threads, "n_blocks": n_blocks}
        options = shape | {"takes_all_blocks": takes_all_blocks, "fits_a_block": fits_a_block}
        key = repr([machine.key, numbers, settled_lengths, options, records])
        if key not in _sources:
            # One warp adds synapses' effects in a fixed order, so that a run can be repeated.
            parts = shared_parts(program, layout, ALL_THREADS if takes_all_blocks else ONE_WARP)
            sizes = {name: layout.lengths[name] for name in private_arrays(program, parts)}
            most = 0 if records else n_threads * n_blocks
            _sources[key] = printed(
                "gpu/kernel.cu.jinja",
                circuit,
                program,
                layout,
                single=False,
                parts=parts,
                private={name: n for name, n in sizes.items() if name in numbers and n <= most},
                crew=ALL_THREADS,
                fields=FIELDS,
                scalars=SCALARS,
                state_pools=STATE_POOLS,
                homes=dict(sorted(layout.homes.items())),
                numbers=numbers,
                settled_lengths=settled_lengths,
                unsettled=unsettled,
                records=records,
                n_resident=1 if takes_all_blocks else min(_RESIDENT_THREADS // n_threads, 16),
                **options,
            )
        return cls(
            _sources[key], n_blocks, n_threads, takes_all_blocks, unsettled, n_bytes * fits_a_block
        )
