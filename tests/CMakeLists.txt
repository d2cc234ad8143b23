find_path(cmocka_INCLUDE_DIR cmocka.h REQUIRED)
find_library(cmocka_LIBRARY cmocka REQUIRED)
find_program(PROFCONCAT_PYTHON python3 REQUIRED DOC "A Python that has tests/requirements")

file(GLOB_RECURSE units CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS units)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} SYSTEM PRIVATE ${cmocka_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE ${PROFCONCAT_CORE} ${cmocka_LIBRARY})
  if(source MATCHES "/unit/daemon/[^/]*$")
    target_link_libraries(${name} PRIVATE pc_daemon)
  endif()
  add_test(NAME unit/${name} COMMAND ${name})
  set_tests_properties(unit/${name} PROPERTIES TIMEOUT 300 LABELS quick)
endforeach()

# Calls of each named function go to __wrap_NAME in the test.
function(profconcat_wrap test)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(${test} PRIVATE ${ARGN})
  target_compile_options(${test} PRIVATE -Wno-missing-prototypes)
endfunction()
target_sources(test_writer_intervals PRIVATE ${PROJECT_SOURCE_DIR}/writer/common/intervals.c)
profconcat_wrap(test_auth pc_request_header pc_request_cookie pc_request_add_header)
profconcat_wrap(test_channel pc_buffer_make_room)
profconcat_wrap(test_tree_protocol pc_channel_send pc_channel_flush pc_channel_receive)
set_tests_properties(unit/test_channel PROPERTIES ENVIRONMENT # the MPI library leaks
                     "OMPI_MCA_ess_singleton_isolated=1;OMPI_MCA_pml=ob1;ASAN_OPTIONS=detect_leaks=0")

# The benchmarks' yardstick for what starting and ending MPI costs.
add_executable(mpi_idle bench/mpi_idle.c)
target_link_libraries(mpi_idle PRIVATE MPI::MPI_C)

# Preloaded in front of the sanitizers. -fno-builtin: its functions must not become each other.
add_library(injector MODULE support/injector.c)
target_compile_options(injector PRIVATE -fno-sanitize=all -fno-builtin -U_FORTIFY_SOURCE)
target_link_options(injector PRIVATE -fno-sanitize=all)
target_link_libraries(injector PRIVATE ${CMAKE_DL_LIBS})

add_library(weak_locks MODULE support/weak_locks.c)
target_compile_options(weak_locks PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(weak_locks PRIVATE -fno-sanitize=all)

add_subdirectory(fuzz EXCLUDE_FROM_ALL)

file(GLOB suites CONFIGURE_DEPENDS */test_*.py)
list(FILTER suites EXCLUDE REGEX "/(cluster|platforms)/[^/]*$")
if(PROFCONCAT_CLUSTER_TESTS)
  file(GLOB cluster_suites CONFIGURE_DEPENDS cluster/test_*.py)
  add_subdirectory(cluster)
else()
  add_subdirectory(cluster EXCLUDE_FROM_ALL) # for clang-tidy
endif()
foreach(suite IN LISTS cluster_suites suites)
  string(REGEX REPLACE "^.*/([^/]+/[^/]+)\\.py$" "\\1" name ${suite})
  add_test(NAME ${name} COMMAND ${PROFCONCAT_PYTHON} -B -m pytest -q ${suite}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800 ENVIRONMENT
    "PROFCONCAT=$<TARGET_FILE:profconcat>;PROFCONCAT_SANITIZE=${PROFCONCAT_SANITIZE}")
endforeach()

# With the unit tests, these are ./bootstrap quick. They must take under a minute on two cores.
set_tests_properties(formats/test_pcprof formats/test_pstats merge/test_outputs reports/test_diff
                     reports/test_filters reports/test_tables reports/test_tree
                     daemon/test_daemon_login PROPERTIES LABELS quick)
