import subprocess
from pathlib import Path

import pytest
from conftest import succeed


@pytest.mark.parametrize(
    "words, offers",
    [
        (["exp"], ["explain", "exported model.onnx"]),
        (["--ver"], ["--version"]),
        (["m.onnx", "--input-"], ["--input-shape"]),
        (["print", "--t"], ["--types"]),
        (["run", "m.onnx", "--device", "cu"], ["cuda"]),
        (["--skip", "dead-code,unroll"], ["dead-code,unroll-loop"]),
        (["--passes", "=", "non"], ["none"]),
        (["info", "exp"], []),
    ],
    ids=str,
)
def test_bash_offers(words, offers):
    Path("exported model.onnx").touch()
    press_tab = """
        COMP_WORDS=(onnx-opt "$@") COMP_CWORD=$#
        $(complete -p onnx-opt | grep -o '_onnx_opt')
        for offer in "${COMPREPLY[@]}"; do echo "$offer"; done"""
    command = ["bash", "-c", succeed("completion") + press_tab, "bash", *words]
    assert subprocess.check_output(command, text=True).splitlines() == offers
