# Installs both libraries, their headers, and the files through which CMake and pkg-config find them. Those
# files locate everything relative to themselves, so the tree may be installed under any prefix, or moved.
include(CMakePackageConfigHelpers)

set_target_properties(gputopk-types PROPERTIES EXPORT_NAME types)
set_target_properties(gputopk PROPERTIES EXPORT_NAME client)
set_target_properties(gputopk-kernels PROPERTIES EXPORT_NAME kernels)
install(TARGETS gputopk-types gputopk gputopk-kernels EXPORT gputopk
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/include/ ${PROJECT_SOURCE_DIR}/kernels/include/ TYPE INCLUDE)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gputopk)
install(EXPORT gputopk NAMESPACE gputopk:: FILE gputopkConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(gputopkConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gputopkConfigVersion.cmake DESTINATION ${cmake_folder})

function(gputopk_install_pkg_config library description)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/library.pc.in ${library}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
gputopk_install_pkg_config(gputopk "Client of gpu-topkd, the exact top-k service")
gputopk_install_pkg_config(gputopk-kernels "Exact top-k on a CUDA stream or the CPU, in the caller's process")
