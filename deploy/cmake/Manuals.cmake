# Makes each program's man page from its --help, and the sections in deploy/man.
find_program(HELP2MAN help2man)
if(NOT HELP2MAN OR CMAKE_CROSSCOMPILING OR GPUTOPK_SANITIZE)
  message(STATUS "Leaving out the man pages, which need help2man and programs that it can run")
  return()
endif()

# gputopk_add_manual(SECTION PROGRAM [COMMAND]): the page PROGRAM, or PROGRAM-COMMAND.
function(gputopk_add_manual section program)
  string(JOIN - name ${program} ${ARGN})
  string(JOIN " " help ${ARGN} --help)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section})
  set(extra ${CMAKE_CURRENT_SOURCE_DIR}/man/${name}.h2m)
  add_custom_command(OUTPUT ${page} DEPENDS ${program} ${extra} VERBATIM
                     COMMAND ${HELP2MAN} --no-info --section=${section} --help-option=${help} --include=${extra}
                             --output=${page} $<TARGET_FILE:${program}>)
  add_custom_target(${name}-manual ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

gputopk_add_manual(8 gpu-topkd)
foreach(command backup restore)
  gputopk_add_manual(8 gpu-topkd ${command})
endforeach()
gputopk_add_manual(1 gpu-topk)
gputopk_add_manual(1 gpu-topk bench search)
foreach(command sample load search export list drop info stats bench)
  gputopk_add_manual(1 gpu-topk ${command})
endforeach()
