# What `cmake --install` and the Debian package hold.
include(cmake/Libraries.cmake)
include(cmake/Manuals.cmake)

install(TARGETS gpu-topkd gpu-topk)
install(FILES systemd/gpu-topkd.service systemd/gpu-topkd.socket DESTINATION lib/systemd/system)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(FILES systemd/gpu-topkd.env DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

include(cmake/Package.cmake)
