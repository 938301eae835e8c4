exports_files([
    ".clang-tidy",
    "README.md",
] + glob(["docs/*.md"]))
