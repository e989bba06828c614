# What `./dev lint` checks the workflows with. A change to the toolchain's own list would cost every
# checkout its ccache.
name: modelc-actionlint
channels:
  - conda-forge
dependencies:
  - actionlint=1.7
  - shellcheck
