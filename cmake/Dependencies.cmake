# For a user without root, ./bootstrap installs conda-forge's libraries here.
set(user_libraries ${PROJECT_SOURCE_DIR}/.deps/libraries)
if(DEFINED ENV{PROFCONCAT_DEPS})
  set(user_libraries $ENV{PROFCONCAT_DEPS}/libraries)
endif()
if(EXISTS ${user_libraries}/.packages AND NOT CMAKE_CROSSCOMPILING AND NOT DEFINED ENV{CONDA_BUILD})
  list(APPEND CMAKE_PREFIX_PATH ${user_libraries})
  list(APPEND CMAKE_INSTALL_RPATH ${user_libraries}/lib)
endif()

function(profconcat_require found what)
  if(NOT found)
    message(FATAL_ERROR "${what} is missing. docs/install.md lists the packages that a build needs. "
                        "Without root, take them from conda-forge with environment.yml.")
  endif()
endfunction()

find_package(Threads REQUIRED)
find_package(ZLIB 1.2.9)
profconcat_require("${ZLIB_FOUND}" "zlib 1.2.9 or later, with zlib.h,")

# Sets `result` to whether the header is there, and is new enough to name the symbol that may follow.
function(profconcat_find_header result name header)
  find_path(${name}_INCLUDE_DIR ${header})
  set(found ${${name}_INCLUDE_DIR})
  if(found AND ARGN)
    file(STRINGS ${found}/${header} found REGEX ${ARGN} LIMIT_COUNT 1)
  endif()
  if(found)
    set(${result} ON PARENT_SCOPE)
  else()
    set(${result} OFF PARENT_SCOPE)
  endif()
endfunction()

# Only the inline parts of these two are used, so there is nothing to link or to load at start.
function(profconcat_headers name header)
  find_path(${name}_INCLUDE_DIR ${header})
  profconcat_require("${${name}_INCLUDE_DIR}" "The header ${header}")
  add_library(pc_${name} INTERFACE)
  target_include_directories(pc_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

profconcat_headers(xxhash xxhash.h)
profconcat_headers(msgpack msgpack.h)

profconcat_headers(uv uv.h)
find_library(uv_LIBRARY uv REQUIRED)
target_link_libraries(pc_uv INTERFACE ${uv_LIBRARY})

profconcat_headers(pcre2 pcre2.h)
find_library(pcre2_LIBRARY pcre2-8 REQUIRED)
target_link_libraries(pc_pcre2 INTERFACE ${pcre2_LIBRARY})

set(PROFCONCAT_WITHOUT "" CACHE STRING
    "Optional libraries to leave out: mpi;zstd;lz4;libdeflate;microhttpd;sqlite;curl;libdw")

add_library(pc_mpi_library INTERFACE)
if(NOT "mpi" IN_LIST PROFCONCAT_WITHOUT)
  # A library that was named and does not work is a mistake, and no reason to do without.
  if(MPI_C_COMPILER)
    set(mpi_need REQUIRED)
  endif()
  find_package(MPI 3.0 ${mpi_need} COMPONENTS C)
endif()
if(MPI_C_FOUND)
  target_link_libraries(pc_mpi_library INTERFACE MPI::MPI_C)
  list(APPEND PROFCONCAT_FOUND mpi)
else()
  unset(MPI_C_COMPILER CACHE) # or one that was merely found would count as named next time
  message(WARNING "Building without mpi: a merge runs in one process, and not under mpirun.")
endif()

# Before glibc 2.34, timers and dlopen are in libraries of their own.
link_libraries(rt ${CMAKE_DL_LIBS})

macro(profconcat_optional name header library loss)
  profconcat_find_header(has_header ${name} ${header} ${ARGN})
  find_library(${name}_LIBRARY ${library})
  add_library(pc_${name} INTERFACE)
  if(has_header AND ${name}_LIBRARY AND NOT "${name}" IN_LIST PROFCONCAT_WITHOUT)
    target_include_directories(pc_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
    target_link_libraries(pc_${name} INTERFACE ${${name}_LIBRARY})
    list(APPEND PROFCONCAT_FOUND ${name})
  else()
    message(WARNING "Building without ${name}: ${loss}.")
  endif()
endmacro()

profconcat_optional(zstd zstd.h zstd "zstd files cannot be read"
                    "ZSTD_VERSION_MINOR +([4-9]|[1-9][0-9])")
profconcat_optional(lz4 lz4frame.h lz4 "compressed memray captures cannot be read"
                    "LZ4F_dctx_s LZ4F_dctx")
profconcat_optional(libdeflate libdeflate.h deflate "small gzip files are read more slowly"
                    libdeflate_gzip_decompress_ex)
profconcat_optional(microhttpd microhttpd.h microhttpd "serve does not work" MHD_Result)
profconcat_optional(sqlite sqlite3.h sqlite3 "serve has no --store" sqlite3_system_errno)
profconcat_optional(curl curl/curl.h curl "query, push and URLs as inputs do not work"
                    XFERINFOFUNCTION)
profconcat_optional(libdw elfutils/libdwfl.h dw
                    "run shows offsets in files, not functions' names, and where has no --attach")
