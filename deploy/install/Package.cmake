# `cpack` in the build folder makes a .deb, whatever prefix the build was configured with.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The profconcat developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "adds up the profiles of all ranks of an MPI job")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "It profiles Python, C, C++ and Fortran programs, merges the dumps of these
and other profilers exactly, tells which rank was slow, and serves the
result to a browser, also while the job runs.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${here}/debian/postinst ${here}/debian/prerm
                                       ${here}/debian/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
# With DESTDIR, the unit names /usr and not the staging folder.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PROJECT_CONFIG_FILE ${here}/debian/Depends.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/debian/Layout.cmake)

# What is needed but not linked, and so is hidden from dpkg-shlibdeps.
if(mpi IN_LIST PROFCONCAT_FOUND)
  set(CPACK_PROFCONCAT_NEEDS ${MPIEXEC_EXECUTABLE})
endif()
if(libdw IN_LIST PROFCONCAT_FOUND)
  list(APPEND CPACK_PROFCONCAT_NEEDS ${libdw_LIBRARY})
endif()
set(CPACK_PROFCONCAT_PYTHON_DIR ${PROFCONCAT_PYTHON_DIR})
get_directory_property(CPACK_PROFCONCAT_PYTHON_VERSION DIRECTORY ${PROJECT_SOURCE_DIR}/writer/python
                       DEFINITION Python3_VERSION)

set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
