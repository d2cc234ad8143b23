# shellcheck shell=bash disable=SC2154
# The toolchains of tests/platforms. install_from_conda and link_python are those of setup/*.sh.

platforms=(rhel8 aarch64 ppc64le pythons no_mpi no_root conda flux)

# unpack_libraries FOLDER ARCHITECTURE: Debian's libraries for another processor. apt gets a state
# of its own, so that the system's packages and architectures stay as they are.
unpack_libraries() {
  local into=$deps/$1 state package link
  [ ! -e "$into/.unpacked" ] || return 0
  say "Unpacking into $into: Debian's libraries for $2"
  state=$(mktemp -d)
  mkdir -p "$into" "$state"/{lists,archives}/partial && touch "$state/status"
  local apt=(apt-get -qq -y --no-install-recommends -o "APT::Architecture=$2" -o "APT::Architectures=$2"
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o APT::Sandbox::User=root)
  "${apt[@]}" update
  "${apt[@]}" install --download-only zlib1g-dev libmsgpack-dev libuv1-dev libpcre2-dev libxxhash-dev \
    libdw-dev libmpich12
  (cd "$state/archives" && "${apt[@]}" download libmpich-dev) # without the compilers that it wants
  for package in "$state"/archives/*.deb; do dpkg -x "$package" "$into"; done
  find "$into" -type l -lname '/*' | while read -r link; do ln -sfn "$into$(readlink "$link")" "$link"; done
  rm -rf "$state"
  touch "$into/.unpacked"
}

install_platforms() {
  local name
  for name; do
    install_packages "$name"
    case $name in
    rhel8)
      install_from_conda gcc8 x86_64-conda-linux-gnu-gcc {gcc,gxx}_impl_linux-64=8.5 \
        {libgcc,libstdcxx}-ng=8.5 sysroot_linux-64=2.28
      install_from_conda rhel8 cmake cmake=3.20 pcre2=10.31 zlib libuv=1.41 msgpack-c=3 xxhash \
        elfutils cmocka
      install_from_conda mpich mpiexec mpich=5.0.2
      ;;
    aarch64) unpack_libraries aarch64 arm64 ;;
    ppc64le) unpack_libraries ppc64le ppc64el ;;
    pythons) link_python 3.14 ;;
    conda) install_from_conda rattler-build rattler-build rattler-build ;;
    flux) program flux >/dev/null || { say "The tests of flux need Flux on PATH." && exit 1; } ;;
    no_mpi | no_root) ;;
    *) say "There is no platform $name, only: ${platforms[*]}" && exit 2 ;;
    esac
  done
}
