cmake_minimum_required(VERSION 3.18)
project(profconcat VERSION 0.1.0 LANGUAGES C)

option(PROFCONCAT_WERROR "Treat warnings as errors" OFF)
option(PROFCONCAT_TESTS "Build the tests, which need cmocka and Python" OFF)
option(PROFCONCAT_CLUSTER_TESTS "Add the tests that need root and heavy packages" OFF)
set(PROFCONCAT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

# One target for each folder. What only one binary has of cli/ is left out.
function(profconcat_folder folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "^cli/(exec_net\\.c|network/.*)$")
  list(REMOVE_ITEM sources ${unused_sources})
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  add_library(pc_${folder} OBJECT ${sources})
  target_link_libraries(pc_${folder} PUBLIC ${ARGN})
endfunction()

# An optional library is used from one file. Without the library, a stub takes that file's place.
macro(profconcat_either library source stub)
  if(${library} IN_LIST PROFCONCAT_FOUND)
    list(APPEND unused_sources ${stub})
  else()
    list(APPEND unused_sources ${source})
  endif()
endmacro()

foreach(codec zstd lz4 libdeflate)
  profconcat_either(${codec} proto/io/compress/${codec}.c proto/io/compress/${codec}_stub.c)
endforeach()
profconcat_either(mpi "mpi/library.c;mpi/channel.c" mpi/library_stub.c)
profconcat_either(microhttpd daemon/http/server_mhd.c daemon/http/server_stub.c)
profconcat_either(sqlite daemon/runs/store_sqlite.c daemon/runs/store_stub.c)
profconcat_either(curl daemon/client/http_curl.c daemon/client/http_stub.c)
profconcat_either(libdw job/attach/libdw.c job/attach/libdw_stub.c)

profconcat_folder(base Threads::Threads pc_xxhash pc_pcre2)
profconcat_folder(merge pc_base m)
profconcat_folder(analysis pc_merge)
profconcat_folder(proto pc_analysis ZLIB::ZLIB pc_msgpack pc_zstd pc_lz4 pc_libdeflate)
profconcat_folder(report pc_proto)
add_subdirectory(report)
add_subdirectory(web)
profconcat_folder(mpi pc_proto pc_mpi_library)
profconcat_folder(job pc_mpi pc_report ${CMAKE_DL_LIBS})
if(libdw IN_LIST PROFCONCAT_FOUND) # loaded when it is needed, and not linked
  get_filename_component(libdw_folder ${libdw_LIBRARY} DIRECTORY)
  target_include_directories(pc_job SYSTEM PRIVATE ${libdw_INCLUDE_DIR})
  set_source_files_properties(job/attach/libdw.c PROPERTIES
                              COMPILE_DEFINITIONS PC_LIBDW_FOLDER="${libdw_folder}")
endif()
profconcat_folder(daemon pc_job pc_uv pc_microhttpd pc_sqlite pc_curl)
profconcat_folder(cli pc_job)
target_compile_definitions(pc_cli PRIVATE PC_VERSION="${PROJECT_VERSION}")
# Where the command looks for its other parts, counted from its own folder: see cli/install_paths.h.
file(RELATIVE_PATH parts_folder ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBEXECDIR}/profconcat)
set_source_files_properties(cli/install_paths.c cli/exec_net.c PROPERTIES
                            COMPILE_DEFINITIONS PC_PARTS_FOLDER="${parts_folder}")

set(PROFCONCAT_CORE pc_job pc_mpi pc_report pc_web pc_proto pc_analysis pc_merge pc_base)
add_executable(profconcat cli/exec_net.c)
target_link_libraries(profconcat PRIVATE pc_cli ${PROFCONCAT_CORE})

# The commands that use the network, which the first binary hands over to: see cli/network.h.
file(GLOB network_sources CONFIGURE_DEPENDS cli/network/*.c)
add_executable(profconcat-net ${network_sources})
target_link_libraries(profconcat-net PRIVATE pc_cli pc_daemon ${PROFCONCAT_CORE})
include(cmake/Embed.cmake)
profconcat_embed(profconcat-net pc_completion_context cli/network/completion/context.sh)
profconcat_embed(profconcat-net pc_completion_bash cli/network/completion/bash.sh)
profconcat_embed(profconcat-net pc_completion_zsh cli/network/completion/zsh.in)
profconcat_embed(pc_daemon pc_openapi_schemas daemon/api/schemas.json)
string(TIMESTAMP date %Y-%m-%d UTC)
set_source_files_properties(cli/network/man_pages.c PROPERTIES COMPILE_DEFINITIONS
                            "PC_BUILD_DATE=\"${date}\";PC_VERSION=\"${PROJECT_VERSION}\"")
add_dependencies(profconcat profconcat-net)
target_compile_definitions(profconcat PRIVATE PC_NETWORK_NAME="profconcat-net")
install(TARGETS profconcat-net DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/profconcat)

# An MPI from a module is outside the loader's path, and epilogues run with no environment.
# Built with that path at once: CMake would pad it with an empty entry, the working directory.
function(profconcat_remember_libraries)
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                        BUILD_WITH_INSTALL_RPATH ON)
  # CMake leaves out folders inside the checkout, such as those of .deps.
  foreach(library IN LISTS MPI_C_LIBRARIES)
    get_filename_component(folder ${library} DIRECTORY)
    string(FIND "${folder}" "${PROJECT_SOURCE_DIR}/" at)
    if(at EQUAL 0)
      set_property(TARGET ${ARGN} APPEND PROPERTY INSTALL_RPATH ${folder})
    endif()
  endforeach()
endfunction()

profconcat_remember_libraries(profconcat profconcat-net)
install(TARGETS profconcat)
file(GLOB tools CONFIGURE_DEPENDS tools/profconcat-*)
install(PROGRAMS ${tools} TYPE BIN)
install(DIRECTORY docs/ TYPE DOC)
install(FILES LICENSE TYPE DOC)

add_subdirectory(writer)
add_subdirectory(deploy)

if(PROFCONCAT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
