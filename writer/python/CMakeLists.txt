# The package is assembled in python/profconcat of the build folder, for use by PYTHONPATH.
if(PROFCONCAT_PYTHON AND NOT Python3_EXECUTABLE)
  set(Python3_EXECUTABLE ${PROFCONCAT_PYTHON})
endif()
if(SKBUILD)
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python3 3.9 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python3_FOUND)
  message(WARNING "Building without Python 3.9 or later and its headers: no Python package.")
  return()
endif()

set(PROFCONCAT_PYTHON_DIR "lib/python${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR}/site-packages"
    CACHE STRING "Where the Python package is installed, under the prefix")
if(SKBUILD)
  set(PROFCONCAT_PYTHON_DIR ${SKBUILD_PLATLIB_DIR})
endif()
set(package ${PROJECT_BINARY_DIR}/python/profconcat)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/profconcat
     profconcat/*.py profconcat/*.pyi profconcat/py.typed)
foreach(module IN LISTS modules)
  add_custom_command(OUTPUT ${package}/${module} DEPENDS profconcat/${module}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/profconcat/${module}
            ${package}/${module})
  list(APPEND copies ${package}/${module})
endforeach()
add_custom_target(python_package ALL DEPENDS ${copies})
install(DIRECTORY profconcat DESTINATION ${PROFCONCAT_PYTHON_DIR} PATTERN __pycache__ EXCLUDE)

# An interpreter has no sanitizer's runtime.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # for a zlib from a module

# The model, which sorts and sums a dump for the writers of pstats and of the body that follows.
set(model base/blob base/cancel merge/breakdown merge/store/load merge/store/save merge/store/slice merge/store/store
            base/sparse_array base/rankset base/sort base/malloc_tuning merge/canonicalize analysis/functions/call_graph merge/profile
          merge/lookup merge/rank_record merge/rankset_pool merge/remap merge/transform/rewrite_paths
          merge/transform/command_line merge/transform/process_names merge/time_series merge/dictionary
          merge/rank_stats merge/tree_index merge/measurements proto/pstats/write
          merge/builder proto/pcprof/blocks proto/pcprof/encode proto/io/msgpack)
list(TRANSFORM model REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1.c")
add_library(pc_trace_common STATIC ${model} trace/snapshot_lock.c trace/thread_stats.c
            trace/counters.c trace/call_paths.c trace/path_times.c trace/corrections.c)
target_compile_options(pc_trace_common PRIVATE -ffunction-sections)
target_link_libraries(pc_trace_common PUBLIC pc_writer pc_msgpack ZLIB::ZLIB)

# Builds the extension for an interpreter, unless one with the same ABI has it.
function(profconcat_extension python)
  execute_process(COMMAND ${python} -c "import sysconfig as s; print(s.get_python_version(), \
s.get_config_var('EXT_SUFFIX'), s.get_path('include'), sep=';', end='')" OUTPUT_VARIABLE facts)
  list(POP_FRONT facts version suffix headers)
  string(MAKE_C_IDENTIFIER "trace${suffix}" target)
  if(TARGET ${target} OR NOT EXISTS ${headers}/Python.h)
    return()
  endif()
  set(sources dump exit_hooks function_keys intercept module periodic_dump profiler_file mpi4py
              regions spawn_hooks threads tracer dump_body mpi4py_message path_snapshot running_line
              thread_name traced_dump)
  if(version VERSION_LESS 3.12)
    list(APPEND sources hook_profile)
  else()
    list(APPEND sources hook_monitoring)
  endif()
  list(TRANSFORM sources REPLACE "(.+)" "trace/\\1.c")
  add_library(${target} MODULE ${sources})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _trace PREFIX "" SUFFIX ${suffix}
                                             LIBRARY_OUTPUT_DIRECTORY ${package})
  target_include_directories(${target} SYSTEM PRIVATE ${headers})
  target_link_libraries(${target} PRIVATE pc_trace_common)
  target_link_options(${target} PRIVATE LINKER:--gc-sections)
  add_dependencies(python_package ${target})
  set(extension ${target} PARENT_SCOPE)
endfunction()

profconcat_extension(${Python3_EXECUTABLE})
install(TARGETS ${extension} DESTINATION ${PROFCONCAT_PYTHON_DIR}/profconcat)

if(PROFCONCAT_TESTS AND DEFINED ENV{PROFCONCAT_DEPS})
  set(PROFCONCAT_TEST_PYTHONS $ENV{PROFCONCAT_DEPS}/pythons CACHE PATH
      "A folder of more interpreters, python3.X, for which the tests get the extension")
endif()
if(PROFCONCAT_TEST_PYTHONS)
  file(GLOB pythons CONFIGURE_DEPENDS ${PROFCONCAT_TEST_PYTHONS}/python3.*)
  foreach(python IN LISTS pythons)
    profconcat_extension(${python})
  endforeach()
endif()
