# What an installation has beside the programs.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR})

# The man pages and the completion scripts are printed by the command just built.
if(CMAKE_CROSSCOMPILING)
  message(WARNING "Cross-compiling: there are no man pages and no completion.")
else()
  file(MAKE_DIRECTORY ${made}/man1)
  set(describe ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0 $<TARGET_FILE:profconcat-net> describe)
  set(described man1/profconcat.1 profconcat.bash profconcat.zsh)
  add_custom_command(OUTPUT ${described} DEPENDS profconcat-net VERBATIM
    COMMAND ${describe} man -o man1
    COMMAND ${describe} bash -o profconcat.bash
    COMMAND ${describe} zsh -o profconcat.zsh)
  add_custom_target(described ALL DEPENDS ${described})

  install(DIRECTORY ${made}/man1 TYPE MAN)
  install(FILES ${made}/profconcat.bash RENAME profconcat
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${made}/profconcat.zsh RENAME _profconcat
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()

# A wheel has no prefix to name, and is no system's package.
if(NOT SKBUILD)
  include(Site.cmake)
  include(Package.cmake)
endif()
