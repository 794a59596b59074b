# The linters that .ci/lint installs into .env/.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1
  - clang=22.1
  - ruff=0.16
  - shellcheck=0.11
  - python=3.11
  - mypy=2.3
  - llvm-openmp=22.1
