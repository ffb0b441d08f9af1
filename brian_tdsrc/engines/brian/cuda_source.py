"""Correct the source that brian2cuda writes, and join it into one translation unit.

The patterns are those of brian2cuda 1.0b1, the one version that pyproject.toml allows.
"""

import re
from pathlib import Path

_CORRECTIONS = {
    # Where there are no synapses, a launch of no threads would fail, and so would a division.
    r"(num_blocks) = (\(_N \+ num_threads - 1\) / num_threads);": r"\1 = std::max(1, \2);",
    r"(num_threads) = (\w+_bundle_size_max);": r"\1 = std::max(1, \2);",
    r"(num_per_cycle_\w+) = (.+ \* \d+);": r"\1 = std::max(1, \2);",
    # Random numbers come in batches. A fixed size keeps them the same in runs of any length.
    r"(int64_t num_steps_this_run_\w+) = .+;": r"\1 = 1000;",
    # The loop over synapses must leave the name j to the model, and each synapse needs random
    # numbers of its own, not those of its thread.
    r"int j = (\w+); j < (num_synapses|bundle_size); j\+=": r"int _k = \1; _k < \2; _k += ",
    r"(_idx = (propagating_synapses|synapse_bundle))\[j\];(\s*_vectorisation_idx = j;)?": (
        r"\1[_k]; _vectorisation_idx = _idx;"
    ),
    # The first spikes would be dropped by synapses on a slower clock than their source's.
    r"(bid_offset,\s*)\w+(\.timestep\[0\],)": r"\1defaultclock\2",
    # Indices and delays are freed to save memory, though a monitor or an equation may read them.
    r"dev_dynamic_array_\w+\.clear\(\);\s*\w+\.shrink_to_fit\(\);": "",
    # Rounding can make this assertion fail.
    r"assert\(std::floor\(mean_bundle_sizes\).*": "",
    # Standard output is for the program's answer.
    r'printf\("(INFO|num_per_gen_poisson)': r"if (false) \g<0>",
    r'std::cout << (?!"Error)': r"if (false) \g<0>",
}

_WRITES_SHARED = re.compile(r"/ scalar_code /.*\n\s*_ptr\w+\[0\] = .*/ vector_code /", re.DOTALL)


def correct(project: Path) -> None:
    """Rewrite the files of `project` where they would fail, or differ from Brian's C++."""
    for path in project.rglob("*.cu"):
        text = path.read_text(encoding="utf-8")
        for pattern, replacement in _CORRECTIONS.items():
            text = re.sub(pattern, replacement, text)
        if f"_reset_{path.stem}<<<" in text:
            text = _with_own_rotation(text, path.stem)
        if _WRITES_SHARED.search(text):
            text = _on_one_thread(text)
        path.write_text(text, encoding="utf-8")


def _with_own_rotation(text: str, name: str) -> str:
    """Make the code that finds a group's spikes move on to the next of their buffers.

    A delay reads an earlier buffer. brian2cuda moves on at each tick of any clock, which gives
    wrong delays to a group on a slower one.
    """
    spikes = re.findall(r"\[current_idx(\w+)\]", text)[0]
    code = f"current_idx{spikes} = (current_idx{spikes} + 1) % dev{spikes}.size();"
    if f"previous_idx{spikes}" in text:
        code = f"previous_idx{spikes} = current_idx{spikes};\n    {code}"
    return re.sub(
        rf"void _run_{name}\(\)\s*{{\s*using namespace brian;", rf"\g<0>\n    {code}", text
    )


def _on_one_thread(text: str) -> str:
    """Loop over the cells, where every thread would otherwise change the same shared variable."""
    loop = "for (; _idx < _N; _vectorisation_idx = ++_idx)"
    text = re.sub(r"{\s*/+ vector_code /", rf"{loop} \g<0>", text)
    return text.replace("<<<num_blocks, num_threads>>>", "<<<1, 1>>>")
