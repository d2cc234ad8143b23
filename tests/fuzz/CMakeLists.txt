# A libFuzzer program for each parser, for ./bootstrap fuzz. Other builds list them for clang-tidy.
add_custom_target(fuzzers)
add_compile_options(-Wno-missing-prototypes) # for the __wrap_ functions
add_link_options(-fsanitize=fuzzer LINKER:--wrap=pc_vector_grow)
add_library(fuzz_shared OBJECT fuzz.c)
target_link_libraries(fuzz_shared PRIVATE pc_job)

# Calls of a function named after WRAP go to __wrap_NAME in the source.
function(profconcat_fuzzer name source)
  cmake_parse_arguments(PARSE_ARGV 2 its "" "" "LINK;WRAP")
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_shared ${its_LINK} ${PROFCONCAT_CORE})
  list(TRANSFORM its_WRAP PREPEND LINKER:--wrap=)
  target_link_options(fuzz_${name} PRIVATE ${its_WRAP})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

foreach(format pstats vmprof pyinstrument folded pprof speedscope chrome memray
               perf tachyon callgrind caliper)
  profconcat_fuzzer(${format} format.c)
  target_compile_definitions(fuzz_${format} PRIVATE FORMAT="${format}")
endforeach()
profconcat_fuzzer(pcprof pcprof.c)
profconcat_fuzzer(pattern pattern.c)
profconcat_fuzzer(rankset rankset.c)
profconcat_fuzzer(upload upload.c LINK pc_daemon)
profconcat_fuzzer(side_file side_file.c WRAP pc_file_read pc_file_sync_parent pc_remove_inputs access)
profconcat_fuzzer(wire wire.c LINK pc_daemon
                  WRAP pc_collective_follow pc_message_await pc_message_receive pc_unpack_finish
                       pc_channel_send pc_channel_receive)
profconcat_fuzzer(topology topology.c
                  WRAP pc_message_await pc_message_await_anyone pc_message_receive pc_message_send)
target_sources(fuzz_pcprof PRIVATE nudge.c)
target_sources(fuzz_wire PRIVATE nudge.c)
