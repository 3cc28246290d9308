# Builds Spirhone with Cargo, and installs the libraries, the headers and the command.
# It also works through add_subdirectory and FetchContent, with the same targets as the installed package.
cmake_minimum_required(VERSION 3.21)

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../..")
file(STRINGS "${root}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(Spirhone VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/SpirhoneTargets.cmake)

set(SPIRHONE_BUILT_DIR "" CACHE PATH "A folder where Cargo has built Spirhone already, such as target/release")

if(SPIRHONE_BUILT_DIR)
  set(built "${SPIRHONE_BUILT_DIR}")
else()
  set(built "${PROJECT_BINARY_DIR}/cargo/release")
endif()
spirhone_import("${root}/crates/capi/include" "${built}" "${built}" GLOBAL)

if(NOT SPIRHONE_BUILT_DIR)
  find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
  add_custom_target(spirhone-cargo ALL
    COMMAND "${CARGO}" build --release --locked --package spirhone-capi --package spirhone-cli
            --target-dir "${PROJECT_BINARY_DIR}/cargo"
    BYPRODUCTS ${SPIRHONE_LIBRARIES} ${SPIRHONE_PROGRAMS}
    WORKING_DIRECTORY "${root}" USES_TERMINAL VERBATIM)
  foreach(target static shared cli)
    add_dependencies(Spirhone::${target} spirhone-cargo)
  endforeach()
endif()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/Spirhone")
configure_package_config_file(cmake/SpirhoneConfig.cmake.in SpirhoneConfig.cmake INSTALL_DESTINATION "${package}"
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(SpirhoneConfigVersion.cmake COMPATIBILITY SameMinorVersion)

# Relative to the file itself, so that the installed tree can move.
file(RELATIVE_PATH include_from_pc "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM SPIRHONE_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE system_flags)
list(JOIN system_flags " " system_flags)
configure_file(cmake/spirhone.pc.in spirhone.pc @ONLY)

install(FILES include/spirhone.h include/spirhone.hpp TYPE INCLUDE)
install(FILES ${SPIRHONE_LIBRARIES} TYPE LIB)
install(PROGRAMS ${SPIRHONE_PROGRAMS} TYPE BIN)
install(FILES cmake/SpirhoneTargets.cmake "${PROJECT_BINARY_DIR}/SpirhoneConfig.cmake"
  "${PROJECT_BINARY_DIR}/SpirhoneConfigVersion.cmake" DESTINATION "${package}")
install(FILES "${PROJECT_BINARY_DIR}/spirhone.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
