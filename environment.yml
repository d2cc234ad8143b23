# What a build needs, from conda-forge: see docs/install.md. ./bootstrap reads this list too, one
# package a line, and leaves out the compilers, MPI and Python where the site has its own.
name: profconcat
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - make
  - openmpi
  - python
  - pip
  - libuv
  - msgpack-c
  - pcre2
  - xxhash
  - zlib
  # The rest is optional.
  - elfutils
  - libcurl
  - libdeflate
  - libmicrohttpd
  - libsqlite
  - lz4-c
  - zstd
  # For the tests.
  - cmocka
  - fortran-compiler
