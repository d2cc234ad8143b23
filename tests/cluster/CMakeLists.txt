add_executable(large_message large_message.c)
target_link_libraries(large_message PRIVATE pc_mpi pc_proto pc_analysis pc_merge pc_base)

find_path(smpi_INCLUDE_DIR smpi/smpi_helpers.h)
find_library(simgrid_LIBRARY simgrid)
if(NOT smpi_INCLUDE_DIR OR NOT simgrid_LIBRARY)
  return()
endif()

# Only mpi/ and the daemon's watcher are compiled again, against SimGrid's mpi.h and its clock.
add_library(simulated_parts OBJECT $<TARGET_PROPERTY:pc_mpi,SOURCES>
            ${PROJECT_SOURCE_DIR}/daemon/live/watcher.c)
target_include_directories(simulated_parts SYSTEM PRIVATE ${smpi_INCLUDE_DIR}/smpi)
target_compile_definitions(simulated_parts PRIVATE SMPI_NO_OVERRIDE_MALLOC)
target_compile_options(simulated_parts PRIVATE -include ${smpi_INCLUDE_DIR}/smpi/smpi_helpers.h)
target_link_libraries(simulated_parts PUBLIC pc_proto ${simgrid_LIBRARY})

set(watcher_parts "/daemon/(live/[^w]|runs/(snapshot|stuck))")
add_executable(simulation simulation/loop.c simulation/main.c simulation/meters.c
               $<TARGET_OBJECTS:pc_job>
               "$<FILTER:$<TARGET_OBJECTS:pc_daemon>,INCLUDE,${watcher_parts}>")
target_link_libraries(simulation PRIVATE simulated_parts pc_report pc_web pc_proto pc_analysis pc_merge pc_base)
set_target_properties(simulation PROPERTIES ENABLE_EXPORTS ON)
foreach(name pc_message_send pc_message_receive pc_channel_receive smpi_nanosleep gethostname
             malloc calloc realloc reallocarray strdup free)
  target_link_options(simulation PRIVATE LINKER:--wrap=${name})
endforeach()
