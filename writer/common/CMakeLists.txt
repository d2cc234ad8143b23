# It goes into other people's processes, so it exports nothing and links only the C library.
set(sources base/arena base/buffer base/error base/atomic_file base/env/job_identity base/hash_index base/env/launcher
            base/env/boot_id base/env/job_parent base/env/liveness base/env/owner_link
            base/env/host base/env/scheduler base/env/variables
            base/env/process base/env/origin base/env/path_pattern base/intern base/text base/vector merge/fixed_point
            proto/connection_file proto/io/json/parser proto/io/json/writer proto/io/stream)
list(TRANSFORM sources REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1.c")
list(APPEND sources claim.c other_writer.c manifest.c output.c push.c divert.c fatal_signals.c tsc_clock.c threads.c warn.c dump_thread.c
                    dump_times.c intervals.c resident.c thread_clock.c ticker.c)

function(profconcat_writer_library name)
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_link_libraries(${name} PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m pc_xxhash)
  if(curl IN_LIST PROFCONCAT_FOUND)
    target_sources(${name} PRIVATE curl.c)
    target_include_directories(${name} SYSTEM PRIVATE ${curl_INCLUDE_DIR})
  else()
    target_sources(${name} PRIVATE curl_stub.c)
  endif()
endfunction()

profconcat_writer_library(pc_writer)
set(tested pc_writer)
if(PROFCONCAT_SANITIZE) # those processes have no sanitizer's runtime, so the tests get a twin
  target_compile_options(pc_writer PRIVATE -fno-sanitize=all)
  set(tested pc_writer_sanitized)
  profconcat_writer_library(${tested})
endif()

if(PROFCONCAT_TESTS)
  add_executable(writer_probe ${PROJECT_SOURCE_DIR}/tests/programs/writer_probe.c)
  target_link_libraries(writer_probe PRIVATE ${tested})
endif()
