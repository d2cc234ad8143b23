# Both libraries go into other people's programs, which have no sanitizer's runtime.
add_compile_options(-fno-sanitize=all -ffunction-sections -fdata-sections)
set_directory_properties(PROPERTIES LINK_OPTIONS "")
# -z now: a lazy look-up is no work for a signal handler. nodelete: our threads outlive a dlclose.
# The sorting keeps small variables together, so that a sample touches fewer pages.
add_link_options(LINKER:--as-needed,--gc-sections,--no-undefined,--exclude-libs,ALL
                 LINKER:-z,now,-z,nodelete,--sort-section=alignment)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # for a zlib from a module
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The project's own encoder, compiled again for a shared library. The linker drops what is unused.
set(encoder base/blob base/cancel merge/breakdown merge/store/load merge/store/save merge/store/slice merge/store/store
            proto/pcprof/blocks base/sparse_array base/rankset base/sort merge/canonicalize merge/builder merge/provenance merge/profile merge/lookup
            merge/rank_record merge/rankset_pool merge/remap merge/transform/rewrite_paths
            merge/transform/command_line merge/transform/process_names merge/time_series merge/dictionary merge/rank_stats
            merge/measurements proto/io/compress/gzip proto/io/compress/libdeflate_stub proto/pcprof/decode
            proto/pcprof/encode proto/pcprof/pcprof proto/io/msgpack)
list(TRANSFORM encoder REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1.c")
add_library(pc_recorder OBJECT process.c regions.c snapshot.c cct.c counters.c dump_lines.c dump_units.c live_threads.c
            time_table.c timed_thread.c ${encoder})
target_link_libraries(pc_recorder PUBLIC pc_writer pc_msgpack ZLIB::ZLIB)

add_library(libprofconcat SHARED no_sampler.c exec_hooks.c exit_hooks.c)
target_compile_definitions(libprofconcat PRIVATE PC_NEXT_SCOPE=RTLD_DEFAULT)
target_link_options(libprofconcat PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libprofconcat.map)
target_link_libraries(libprofconcat PRIVATE pc_recorder)
target_include_directories(libprofconcat INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(libprofconcat PROPERTIES OUTPUT_NAME profconcat EXPORT_NAME profconcat
                      VERSION ${PROJECT_VERSION} SOVERSION 0 PUBLIC_HEADER profconcat.h)

# It has the public functions too, and being preloaded it takes over the program's calls of them.
file(GLOB preloaded CONFIGURE_DEPENDS preload/*.c python/*.c unwind/*.c)
list(FILTER preloaded EXCLUDE REGEX "/(libdw|supcxx)[a-z_]*\\.c$")
add_library(profconcat-sampler MODULE ${preloaded} exec_hooks.c exit_hooks.c)
target_link_libraries(profconcat-sampler PRIVATE pc_recorder)
target_link_options(profconcat-sampler PRIVATE -static-libgcc)
add_dependencies(profconcat profconcat-sampler libprofconcat)

if(libdw IN_LIST PROFCONCAT_FOUND)
  get_filename_component(libdw_folder ${libdw_LIBRARY} DIRECTORY)
  target_sources(profconcat-sampler PRIVATE preload/libdw.c)
  target_include_directories(profconcat-sampler SYSTEM PRIVATE ${libdw_INCLUDE_DIR})
  target_compile_definitions(profconcat-sampler PRIVATE PC_LIBDW_FOLDER="${libdw_folder}")
else()
  target_sources(profconcat-sampler PRIVATE preload/libdw_stub.c)
endif()

find_library(supcxx_LIBRARY NAMES libsupc++.a libstdc++.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
if(supcxx_LIBRARY)
  target_sources(profconcat-sampler PRIVATE preload/supcxx.c)
  target_link_libraries(profconcat-sampler PRIVATE ${supcxx_LIBRARY})
else()
  message(WARNING "Building without the static C++ library: run leaves C++ names mangled.")
  target_sources(profconcat-sampler PRIVATE preload/supcxx_stub.c)
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/profconcat)
write_basic_package_version_file(profconcat-config-version.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(profconcat.pc.in profconcat.pc @ONLY)

install(TARGETS profconcat-sampler DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/profconcat)
install(TARGETS libprofconcat EXPORT profconcat)
install(EXPORT profconcat NAMESPACE profconcat:: FILE profconcat-config.cmake
        DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/profconcat-config-version.cmake
        DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/profconcat.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The tests compile these as a user would. The target tells the linter how.
file(GLOB programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c
     ${PROJECT_SOURCE_DIR}/tests/programs/native/*.c)
add_library(pc_native_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_include_directories(pc_native_programs PRIVATE .)
target_link_libraries(pc_native_programs PRIVATE pc_mpi_library)
