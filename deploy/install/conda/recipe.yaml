# For rattler-build. It builds the checkout that holds it: see docs/install.md.
package:
  name: profconcat
  version: 0.1.0

source:
  path: ../../..

build:
  skip: not linux
  string: ${{ mpi }}_py${{ python | version_to_buildstring }}_h${{ hash }}_0
  script: |
    cmake -S . -B build-conda -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX" \
      -DCMAKE_INSTALL_LIBDIR=lib -DPython3_EXECUTABLE="$PYTHON" \
      ${{ "-DPROFCONCAT_WITHOUT=mpi" if mpi == "nompi" else "-DMPI_C_COMPILER=$PREFIX/bin/mpicc" }}
    cmake --build build-conda --parallel "$CPU_COUNT"
    cmake --install build-conda

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }} # for its runtime's demangler
    - ${{ stdlib("c") }}
    - cmake
    - ninja
  host:
    - if: mpi != "nompi"
      then: ${{ mpi }}
    - python
    - libuv
    - msgpack-c
    - pcre2
    - xxhash
    - zlib
    - elfutils
    - libcurl
    - libdeflate
    - libmicrohttpd
    - libsqlite
    - lz4-c
    - zstd
  run:
    - python
    - elfutils # which is loaded only when a dump is written

tests:
  - script:
      - python -m profconcat -o prof.%d -m timeit -n 10 pass
      - profconcat top prof.%d
      - profconcat serve --help

about:
  summary: Profiles every rank of an MPI job, adds the dumps up and finds the slow rank
  license: MIT
  license_file: LICENSE
