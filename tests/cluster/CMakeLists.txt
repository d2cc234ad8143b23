add_executable(large_message large_message.c)
target_link_libraries(large_message PRIVATE pc_mpi pc_proto pc_analysis pc_merge pc_base)

find_path(smpi_INCLUDE_DIR smpi/smpi_helpers.h)
find_library(simgrid_LIBRARY simgrid)
if(NOT smpi_INCLUDE_DIR OR NOT simgrid_LIBRARY)
  return()
endif()

# Only mpi/ is compiled again, against SimGrid's mpi.h and its simulated clock.
add_library(simulated_mpi OBJECT $<TARGET_PROPERTY:pc_mpi,SOURCES>)
target_include_directories(simulated_mpi SYSTEM PRIVATE ${smpi_INCLUDE_DIR}/smpi)
target_compile_definitions(simulated_mpi PRIVATE SMPI_NO_OVERRIDE_MALLOC)
target_compile_options(simulated_mpi PRIVATE -include ${smpi_INCLUDE_DIR}/smpi/smpi_helpers.h)
target_link_libraries(simulated_mpi PUBLIC pc_proto ${simgrid_LIBRARY})

add_executable(simulated_merge simulated_merge.c $<TARGET_OBJECTS:pc_job>)
target_link_libraries(simulated_merge PRIVATE simulated_mpi pc_report pc_web pc_proto pc_analysis pc_merge pc_base)
set_target_properties(simulated_merge PROPERTIES ENABLE_EXPORTS ON)
foreach(name pc_message_send pc_message_receive smpi_nanosleep gethostname
             malloc calloc realloc reallocarray free)
  target_link_options(simulated_merge PRIVATE LINKER:--wrap=${name})
endforeach()
