"""Makes binaries independent of the conda environment that they were linked in.

The libraries that they load are copied, and made private: their files and all their symbols get new
names. Without the latter, the loader would bind our Protobuf or Abseil to whichever other version
the process holds.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

# Every system has its own. A second copy in one process would break exceptions.
SYSTEM = ("libstdc++", "libgcc_s")
# Where NVIDIA's installer, its wheels and system packages leave the licence, from the toolkit.
CUDA_LICENSES = [
    "EULA.txt",
    "dist-info/nvidia_cuda_runtime-*/licenses/*",
    "../../share/doc/cuda-cudart-*/copyright",
    "../../share/licenses/cuda-cudart-*/*",
]


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def loaded_by(binaries: list[Path]) -> dict[str, Path]:
    """By the name that they are asked for."""
    found = re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", *binaries))
    return {name: Path(path).resolve() for name, path in found}


def symbols_of(libraries: list[Path]) -> set[str]:
    listing = output_of("x86_64-conda-linux-gnu-nm", "--dynamic", "--defined-only", *libraries)
    return set(re.findall(r"^[0-9a-f]+ [^A] ([^@\s]+)", listing, re.MULTILINE))


def forget_gcc_14(path: Path) -> None:
    """Lets a library load on GCC 12's runtime, once __cxa_call_terminate is std::terminate."""
    with path.open("r+b") as file:
        section = ELFFile(file).get_section_by_name(".gnu.version_r")
        if section is None:
            return
        entries, start = {}, section["sh_offset"]
        for need, versions in section.iter_versions():
            offset = start + need["vn_aux"]
            for version in versions:
                entries[version.name] = offset
                offset += version["vna_next"]
            start += need["vn_next"]
        if "CXXABI_1.3.15" not in entries:
            return
        # The hash and the name of an Elf64_Vernaux.
        for field in (0, 8):
            word = os.pread(file.fileno(), 4, entries["GLIBCXX_3.4"] + field)
            os.pwrite(file.fileno(), word, entries["CXXABI_1.3.15"] + field)


def bundle(binaries: dict[Path, Path], folder: Path, prefix: Path, public: str = "") -> list[Path]:
    """Copies each binary to its place, and what they load from `prefix` into `folder`.

    Libraries whose name starts with `public` keep their names. Returns the libraries' sources.
    """
    loaded = loaded_by(list(binaries))
    own = {n: p for n, p in loaded.items() if p.is_relative_to(prefix) and not n.startswith(SYSTEM)}
    new_names = {
        n: n.replace("lib", "libonnx_opt_", 1)
        for n in own
        if not public or not n.startswith(public)
    }
    symbols = symbols_of([own[name] for name in new_names])
    symbols -= symbols_of([path for name, path in loaded.items() if name not in new_names])
    targets = binaries | {path: folder / new_names.get(name, name) for name, path in own.items()}
    with tempfile.NamedTemporaryFile("w") as renaming:
        renaming.writelines(f"{symbol} {symbol}.onnx_opt\n" for symbol in sorted(symbols))
        renaming.write("__cxa_call_terminate _ZSt9terminatev\n")
        renaming.flush()
        for source, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            output_of("x86_64-conda-linux-gnu-strip", "--strip-unneeded", source, "-o", target)
            target.chmod(0o755)
            forget_gcc_14(target)
            output_of("patchelf", "--rename-dynamic-symbols", renaming.name, target)
            edits = [word for pair in new_names.items() for word in ("--replace-needed", *pair)]
            if source not in binaries:
                edits += ["--set-soname", target.name]
            output_of("patchelf", *edits, target)
            rpath = "$ORIGIN/" + os.path.relpath(folder, target.parent)
            output_of("patchelf", "--force-rpath", "--set-rpath", rpath, target)
    return list(own.values())


def copy_licenses(files: list[Path], prefix: Path, folder: Path) -> None:
    """Those of the conda packages that hold these files."""
    wanted = {str(path.relative_to(prefix)) for path in files}
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if wanted.isdisjoint(package["files"]):
            continue
        target = folder / package["name"]
        target.mkdir(parents=True)
        (target / "README").write_text("{name} {version}: {license}\n".format_map(package))
        for text in Path(package["extracted_package_dir"]).glob("info/licenses/**/*"):
            if text.is_file():
                shutil.copyfile(text, target / text.name)


def copy_cuda_license(toolkit: Path, folder: Path) -> None:
    """CUDA's runtime is static, so no bundled library brings its licence."""
    copy_licenses([toolkit / "targets/x86_64-linux/lib/libcudart_static.a"], toolkit, folder)
    if any(folder.glob("cuda-cudart*")):
        return
    texts = [text for pattern in CUDA_LICENSES for text in sorted(toolkit.glob(pattern))]
    if not texts:
        raise SystemExit(
            f"{toolkit} has no licence text to ship with CUDA's runtime. Put NVIDIA's there as "
            "EULA.txt, or build with ONNX_OPT_CUDA=0."
        )
    (folder / "cuda-cudart").mkdir(parents=True)
    shutil.copyfile(texts[0], folder / "cuda-cudart" / texts[0].name)
